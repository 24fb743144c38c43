// The token that this browser signs in with. A member's link brings it, and leaves the address bar.

import { browser, tab, whenSavedElsewhere } from "./saved.js";

const [, base, linked] = location.pathname.match(/^(.*)\/t\/(tcc_\w+)\/humans$/) ?? [];

export const token = linked ?? browser.load("token", null);

export const tokenIn = (text) => text.match(/tcc_\w+/)?.[0];

export const authorization = (secret) => (secret ? { Authorization: `Bearer ${secret}` } : {});

/** Start afresh, so that nothing stays on screen which the new token may not see. */
export function useToken(secret) {
  browser.save("token", secret);
  restart();
}

/** Forget a token that the server refuses. Drafts stay, for when the person is back in. */
export function dropToken() {
  if (browser.load("token", null) === token) browser.save("token", null);
}

function restart() {
  if (token && !browser.load("token", null) && !document.body.classList.contains("shut-out")) {
    for (const name of tab.under("")) tab.save(name, null);
  }
  location.reload();
}

if (linked) {
  browser.save("token", linked);
  history.replaceState(null, "", `${base}/humans${location.hash}`);
}
whenSavedElsewhere("token", () => browser.load("token", null) === token || restart());
