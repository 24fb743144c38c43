// The person's Ed25519 key. This browser keeps it, and a copy is a file like `tcchat keygen`'s.

import { base64url, fromBase64url, hexOf } from "./bytes.js";
import { askToPersist, browser, whenSavedElsewhere } from "./saved.js";

const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const ED25519_CODEC = 0xed01n;
const STORE = "keys";
const SHARED_SLOT = "own";
const PKCS8_START = "302e020100300506032b657004220420";

/** Each member has a slot, so that nobody signs with the key of whoever was here before. */
let slot = SHARED_SLOT;

export class Key {
  #privateKey;

  constructor({ did, privateKey }) {
    this.did = did;
    this.#privateKey = privateKey;
  }

  /** A member who has no key yet takes over one that was made without a token. */
  static async belongTo(member) {
    if (!member) return;
    slot = `of ${member}`;
    await transact("readwrite", (keys) => {
      const [own, shared] = [keys.get(slot), keys.get(SHARED_SLOT)];
      shared.onsuccess = () => {
        if (own.result || !shared.result) return;
        keys.add(shared.result, slot);
        keys.delete(SHARED_SLOT);
      };
      return shared;
    }).catch(() => {}); // a browser that keeps no keys says so when one is needed
  }

  /** Replace the stored key with that of a key file. */
  static async load(text) {
    const seed = text.trim();
    if (!/^[0-9a-f]{64}$/i.test(seed)) throw new Error("A key file holds 64 hex digits.");
    const pkcs8 = Uint8Array.from((PKCS8_START + seed).match(/../g), (hex) => parseInt(hex, 16));
    await keep(await crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", true, ["sign"]), "put");
  }

  static async stored() {
    const record = await transact("readonly", (keys) => keys.get(slot)).catch(() => null);
    return record ? new Key(record) : null;
  }

  static async storedOrNew() {
    if (!isSecureContext) throw new Error("Browsers sign only on HTTPS or on localhost.");
    return (await Key.stored()) ?? Key.#create();
  }

  /** Only if it is still the one with this DID: another tab may have replaced it. */
  static async delete(did) {
    await transact("readwrite", (keys) => {
      const request = keys.get(slot);
      request.onsuccess = () => request.result?.did === did && keys.delete(slot);
      return request;
    });
    tellOtherTabs();
  }

  static whenChangedElsewhere(handle) {
    whenSavedElsewhere("key", handle);
  }

  static async #create() {
    try {
      const { privateKey } = await crypto.subtle.generateKey("Ed25519", true, ["sign"]);
      return await keep(privateKey, "add");
    } catch (cause) {
      // Another tab may have made one first, and `add` never replaces a key.
      const key = await Key.stored();
      if (key) return key;
      throw new Error("This browser cannot make or keep an Ed25519 key.", { cause });
    }
  }

  /** An earlier release made keys that cannot be exported. */
  get canBeSaved() {
    return this.#privateKey.extractable;
  }

  async fileText() {
    const { d } = await crypto.subtle.exportKey("jwk", this.#privateKey);
    return `${hexOf(fromBase64url(d))}\n`;
  }

  async sign(payload) {
    const bytes = new TextEncoder().encode(payload);
    return base64url(new Uint8Array(await crypto.subtle.sign("Ed25519", this.#privateKey, bytes)));
  }
}

async function keep(privateKey, how) {
  const { x } = await crypto.subtle.exportKey("jwk", privateKey);
  const record = { did: didOf(fromBase64url(x)), privateKey };
  await transact("readwrite", (keys) => keys[how](record, slot));
  askToPersist();
  tellOtherTabs();
  return new Key(record);
}

function tellOtherTabs() {
  browser.save("key", Math.random());
}

function transact(mode, act) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("tcchat");
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, mode, { durability: "strict" });
      const request = act(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

function didOf(publicKey) {
  let digits = "";
  let number = publicKey.reduce((sum, byte) => (sum << 8n) | BigInt(byte), ED25519_CODEC);
  for (; number; number /= 58n) digits = BASE58[number % 58n] + digits;
  return `did:key:z${digits}`;
}
