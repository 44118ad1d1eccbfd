// Walk drafts and their scans in IndexedDB. An hour of scans exceeds the quota of localStorage, and transactions
// keep the edits of several tabs from overwriting each other.

/**
 * @typedef {object} WalkDraft Stored, so its field names must not change. Times are in milliseconds.
 * @property {string} site The site's id.
 * @property {string} siteInstance The site's `instance_id`. It is the primary key, so a site has at most one draft.
 * @property {string} capture The capture's id.
 * @property {Api.Floor & {survey: string, device: string}} labels
 * @property {(Position & {at: number})[]} taps `at` is by the browser's clock.
 * @property {number} endsAt When the capture ends, by the browser's clock.
 * @property {number[]} scanTimes The time of each saved scan, by the server's clock.
 * @property {{offsetMs: number, roundTripMs: number}} [clockSync] The server's clock minus the browser's, and the
 *   duration of the request that measured it.
 * @property {boolean} isFinished Whether only the upload remains.
 * @property {boolean} [isUnplaced] Whether the user chose to upload it although no scan is between two taps.
 * @property {number} [finishedAt] When the user finished it, by the server's clock.
 * @property {string} [uploadName] The unused survey name that was chosen for the first upload attempt.
 * @property {string} [uploadError] Why the last upload was refused.
 */

/** @type {Promise<IDBDatabase> | undefined} */
let connection;

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const waitForRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function openDatabase() {
  // The name includes the path, because a reverse proxy may serve several services on one origin.
  const request = indexedDB.open(`radiomap-walks:${new URL(".", location.href).pathname}`);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("drafts", { keyPath: "siteInstance" });
    // Each value is an array of scans. Its key is the capture's id and the index of its first scan.
    request.result.createObjectStore("scans");
  };
  const database = await waitForRequest(request);
  database.onclose = database.onversionchange = () => {
    database.close();
    connection = undefined;
  };
  return database;
}

/**
 * Runs `callback` in a transaction, and returns its result after the commit.
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(drafts: IDBObjectStore, scans: IDBObjectStore) => Promise<T>} callback May await only IndexedDB requests.
 */
async function runTransaction(mode, callback) {
  connection ??= openDatabase();
  const transaction = (await connection).transaction(["drafts", "scans"], mode);
  const commit = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  const pendingResult = callback(transaction.objectStore("drafts"), transaction.objectStore("scans"));
  const [result] = await Promise.all([pendingResult, commit]);
  return result;
}

/** @param {WalkDraft} draft */
const getScanKeyRange = ({ capture }) => IDBKeyRange.bound([capture, 0], [capture, Number.MAX_VALUE]);

/** @type {(drafts: IDBObjectStore, draft: WalkDraft) => Promise<WalkDraft | null>} Null if deleted or replaced. */
async function readStoredDraft(drafts, { siteInstance, capture }) {
  const stored = await waitForRequest(drafts.get(siteInstance));
  return stored?.capture === capture ? stored : null;
}

/** @type {() => Promise<WalkDraft[]>} */
export const listDrafts = () => runTransaction("readonly", (drafts) => waitForRequest(drafts.getAll()));

/** @param {WalkDraft} draft Returns its stored version, or null if it was deleted. */
export const reloadDraft = (draft) => runTransaction("readonly", (drafts) => readStoredDraft(drafts, draft));

/** @param {WalkDraft} draft Returns false, and stores nothing, if its site already has a draft. */
export const insertDraft = (draft) =>
  runTransaction("readwrite", async (drafts) => {
    if (await waitForRequest(drafts.count(draft.siteInstance))) return false;
    drafts.add(draft);
    return true;
  });

/**
 * Edits the stored version of `draft` atomically, and returns it. Returns null if it was deleted.
 * @param {WalkDraft} draft
 * @param {(stored: WalkDraft, scans: IDBObjectStore) => unknown} applyEdit
 */
export const updateDraft = (draft, applyEdit) =>
  runTransaction("readwrite", async (drafts, scans) => {
    const stored = await readStoredDraft(drafts, draft);
    if (!stored) return null;
    applyEdit(stored, scans);
    drafts.put(stored);
    return stored;
  });

/**
 * Saves those of `fetchedScans` that no other tab has saved. Returns the same as `updateDraft`.
 * @param {WalkDraft} draft
 * @param {number} firstIndex The index of the first of `fetchedScans` in the capture.
 * @param {Api.CollectedScan[]} fetchedScans
 */
export const appendScans = (draft, firstIndex, fetchedScans) =>
  updateDraft(draft, (stored, scans) => {
    const newScans = fetchedScans.slice(stored.scanTimes.length - firstIndex);
    if (newScans.length) scans.add(newScans, [stored.capture, stored.scanTimes.length]);
    stored.scanTimes.push(...newScans.map((scan) => Date.parse(scan.measured_at)));
  });

/** @type {(draft: WalkDraft) => Promise<Api.CollectedScan[]>} */
export const readScans = (draft) =>
  runTransaction("readonly", async (_drafts, scans) =>
    (await waitForRequest(scans.getAll(getScanKeyRange(draft)))).flat(),
  );

/** @param {WalkDraft} draft Its scans are deleted too. */
export const deleteDraft = (draft) =>
  runTransaction("readwrite", async (drafts, scans) => {
    if (await readStoredDraft(drafts, draft)) drafts.delete(draft.siteInstance);
    scans.delete(getScanKeyRange(draft));
  });
