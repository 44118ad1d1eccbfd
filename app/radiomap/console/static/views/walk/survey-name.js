// The name of a walk. The server groups scans by it, so two walks of one name would merge.

const MAX_NAME_LENGTH = 200;

/** @type {(siteApi: Api.SiteClient, survey: string, signal?: AbortSignal) => Promise<boolean>} */
async function isNameUsed(siteApi, survey, signal) {
  const { scans } = await siteApi("scans", { query: { survey, limit: 1 }, signal });
  return scans.length > 0;
}

/** @type {(siteApi: Api.SiteClient, name: string) => Promise<void>} Throws if `name` is invalid or in use. */
export async function validateSurveyName(siteApi, name) {
  if (Math.max([...name].length, [...name.normalize()].length) > MAX_NAME_LENGTH)
    throw new Error(`The name is longer than ${MAX_NAME_LENGTH} characters.`);
  if (/[\p{Cc}\p{Cs}]/u.test(name)) throw new Error("The name contains a tab or another control character.");
  if (await isNameUsed(siteApi, name))
    throw new Error(`A walk named “${name}” exists already. Choose another name.`);
}

/**
 * Returns `name`, with a number appended if another walk has been stored under it since it was validated.
 * @type {(siteApi: Api.SiteClient, name: string, signal: AbortSignal) => Promise<string>}
 */
export async function findUnusedSurveyName(siteApi, name, signal) {
  for (let number = 1; ; number++) {
    const suffix = number > 1 ? ` (${number})` : "";
    const candidate = [...name.normalize()].slice(0, MAX_NAME_LENGTH - suffix.length).join("") + suffix;
    if (!(await isNameUsed(siteApi, candidate, signal))) return candidate;
  }
}
