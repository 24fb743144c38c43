// What the token that this browser signs in with may do.

import { describeAccount } from "./account.js";
import { fullTime } from "./times.js";
import { claimSaved } from "./token.js";

/** These are the server's, once `learnRights` has run. */
export const rights = { name: null, scopes: [], read_only: false };

/** `canDo` is a sentence on what the token is good for. */
export async function learnRights(given, canDo) {
  const { name, scopes, expires_at } = given;
  await claimSaved(name);
  Object.assign(rights, given);
  document.body.classList.toggle("read-only", rights.read_only);
  const facts = [
    canDo,
    scopes.length && `Your token covers the names ${scopes.join(", ")}.`,
    expires_at && `It expires on ${fullTime(expires_at)}.`,
  ];
  if (name) describeAccount(name, facts.filter(Boolean).join(" "));
}

/** A token's scopes are shell-style patterns. With none, it covers every name. */
export function isInScope(name) {
  const translate = (piece) => {
    if (piece.length > 1) return piece.replace(/^\[!/, "[^").replaceAll("\\", "\\\\");
    return { "*": ".*", "?": "." }[piece] ?? `\\${piece}`;
  };
  const pattern = (scope) => new RegExp(`^${scope.replace(/\[[^\]]+\]|[^\w-]/g, translate)}$`);
  return !rights.scopes.length || rights.scopes.some((scope) => pattern(scope).test(name));
}
