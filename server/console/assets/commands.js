// Shell commands that call the API.
import { pathOf, queryOf } from "./api.js";
import { shellWord } from "./format.js";

/** @typedef {Record<string, string>} JobName A job's id, project and location. */

export const tokenOption = '-H "Authorization: Bearer $(candor token)"';

/** Gives a text to a command as its input, unchanged. @param {string} text */
export function hereDocument(text) {
  let end = "END";
  while (text.split("\n").includes(end)) end += "_";
  return `<<'${end}'\n${text.replace(/\n$/, "")}\n${end}`;
}

/** @param {JobName} name */
export const jobsPath = ({ project, location }) => `/v1/${pathOf("projects", project, "locations", location, "jobs")}`;

/** @param {JobName} name @param {string} file */
export function submitCommands(name, file) {
  const url = location.origin + jobsPath(name) + (name.id && `?${queryOf({ jobId: name.id })}`);
  const scope = `--project ${shellWord(name.project)} --location ${shellWord(name.location)}`;
  return {
    curl: `curl ${tokenOption} ${shellWord(url)} --data-binary @- ${hereDocument(file)}`,
    gcloud: `CLOUDSDK_API_ENDPOINT_OVERRIDES_BATCH=${shellWord(`${location.origin}/`)} CLOUDSDK_AUTH_ACCESS_TOKEN=$(candor token) \\\n` +
      `gcloud batch jobs submit ${name.id && `${shellWord(name.id)} `}${scope} --config - ${hereDocument(file)}`,
  };
}
