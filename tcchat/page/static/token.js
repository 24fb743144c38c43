// The token that this browser signs in with. A member's link brings it, and leaves the address bar.

import { askToPersist, browser, tab, whenSavedElsewhere } from "./saved.js";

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

/**
 * Say whose token this is: null for none. If what is saved was another member's, as after a link
 * that was opened without signing out, it is removed and the page starts again.
 */
export async function claimSaved(name) {
  const isAnothers = (area) => area.load("owner", name) !== name;
  const stale = [browser, tab].filter(isAnothers);
  stale.forEach(wipe);
  for (const area of [browser, tab]) area.save("owner", name);
  if (!stale.length) return;
  location.reload();
  await new Promise(() => {}); // nothing may be shown from memory meanwhile
}

/** The owner stays, so that whatever another tab saves meanwhile goes at the next visit. */
const wipe = (area) => area.remove((name) => !["token", "owner"].includes(name));

function restart() {
  if (token && !browser.load("token", null) && !document.body.classList.contains("shut-out")) {
    [browser, tab].forEach(wipe);
    history.replaceState(null, "", location.pathname);
  }
  location.reload();
}

if (token) askToPersist();
if (linked) {
  browser.save("token", linked);
  history.replaceState(null, "", `${base}/humans${location.hash}`);
}
whenSavedElsewhere("token", () => browser.load("token", null) === token || restart());
