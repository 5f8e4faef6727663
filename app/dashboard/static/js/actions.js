// What each dialog sends to the API. An action returns a text and a tone to show, or nothing if its dialog may close.

import { counted, fromWallClock, minute, seconds } from "./format.js";
import { address, apiAddress, request } from "./service.js";

const MOST_NAMED = 4;

const TIMES = ["time", "start"];

const filled = (form, ...names) =>
  Object.fromEntries(
    names
      .filter((name) => form.get(name))
      .map((name) => [name, TIMES.includes(name) ? fromWallClock(form.get(name)) : form.get(name)]),
  );

function post(path, body, method = "POST") {
  return request(apiAddress(path), {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

async function photos(id, form) {
  for (const photo of form.getAll("photos").filter((file) => file.name)) {
    await request(apiAddress(`/inspections/${id}/photos`), { method: "POST", body: photo }).catch((error) => {
      throw Object.assign(error, { message: `The inspection is recorded, but not ${photo.name}: ${error.message}` });
    });
  }
}

/** Sent again, after a lost reply or a refused photo, it corrects the visit and does not record a second. */
async function inspection(form, { reference }) {
  reference.value ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const visit = filled(form, "component", "grade", "finding", "inspector", "time");
  const { id } = await post("/inspections", { ...visit, reference: reference.value });
  await photos(id, form);
}

function stored({ rows, channels, start, end, readings, stored: isNew }) {
  if (!isNew) return "Nothing new was stored.";
  const samples = rows && `${counted(rows, "row")} on ${counted(channels.length, "channel")}`;
  const when = start ? ` from ${minute(seconds(start))} to ${minute(seconds(end))}` : "";
  return `Stored ${[samples && samples + when, readings && counted(readings, "reading")].filter(Boolean).join(", and ")}.`;
}

async function upload(form, fields) {
  const { file, map, ...options } = Object.fromEntries(form);
  const query = { ...options, filename: file.name, map: map.split(/\r?\n/).map((line) => line.trim()) };
  const receipt = await request(apiAddress("/records", query), { method: "POST", body: file }).catch((error) => {
    throw Object.assign(error, { message: `${error.message.replace('"start"', "its start")}` });
  });
  fields.file.value = fields.chosen.value = fields.default_start.value = ""; // The other fields describe the logger, and may serve again.
  const text = [stored(receipt), ...receipt.warnings, ...receipt.notes].join("\n");
  return { text, tone: receipt.warnings.length ? "warn" : "good" };
}

const asDocument = async (file, method) => ({
  method,
  headers: { "Content-Type": /\.json$/i.test(file.name) ? "application/json" : "application/yaml" },
  body: await file.text(),
});

async function structureFile(form) {
  const [file, name] = [form.get("file"), form.get("name")?.trim()];
  if (name && (await request("/api/v1/fleet")).items.some((each) => each.name === name)) {
    throw new Error("A structure has this name already. Choose another, or revise that one on its Baselines page.");
  }
  await request(apiAddress("", {}, name), await asDocument(file, "PUT"));
  if (name) location.assign(address("", {}, name));
}

function changeText({ field, before, after, ...names }) {
  const some = (list) => list.slice(0, MOST_NAMED).join(", ") + (list.length > MOST_NAMED ? ", …" : "");
  const ways = ["added", "removed", "changed"].filter((way) => names[way]?.length);
  const said = ways.map((way) => `${names[way].length} ${way} (${some(names[way])})`).join("; ");
  return `${field}: ${said || `${JSON.stringify(before)} becomes ${JSON.stringify(after)}`}`;
}

/** What the file would change, and any reason to think that it is another structure's. */
export async function previewRevision(file) {
  const { name, changes } = await request(apiAddress("/revisions/preview"), await asDocument(file, "POST"));
  const emptied = changes.find(
    ({ field, removed, count_before: count }) =>
      ["channels", "nodes", "components"].includes(field) && removed.length > count / 2,
  );
  const isOthers = name && name !== document.body.dataset.structure;
  return {
    lines: changes.length ? changes.map(changeText) : ["It is the same as the present revision."],
    doubt: isOthers
      ? `This file is for “${name}”, and not for this structure.`
      : emptied && `This file removes most of the ${emptied.field}, so it may be another structure's.`,
  };
}

async function contract(form) {
  const logo = form.get("logo");
  if (logo.name) await request(apiAddress("/contract/logo"), { method: "PUT", body: logo });
  else if (form.has("no_logo")) await request(apiAddress("/contract/logo"), { method: "DELETE" });
  await post("/contract", { ...filled(form, "firm", "client"), monthly: form.has("monthly") }, "PUT");
  location.reload(); // The dialog opens with the values that the page came with.
}

const quietly = (send) => async (form) => void (await send(form));
const ofAlert = (form, verb) => `/alerts/${form.get("alert")}/${verb}`;

export const actions = {
  "structure-file": structureFile,
  upload,
  inspection,
  photos: (form) => photos(form.get("saved"), form),
  undo: quietly(() => post(`/revisions/${document.body.dataset.revision}/undo`)),
  withdraw: quietly((form) => request(apiAddress(`/inspections/${form.get("saved")}`), { method: "DELETE" })),
  estimator: quietly((form) => post("/policy/method", filled(form, "method"), "PUT")),
  train: quietly((form) => post("/policy/runs", filled(form, "method"))),
  rollback: quietly((form) => post("/policy/rollback", filled(form, "version"))),
  acknowledge: quietly((form) => post(ofAlert(form, "acknowledge"), filled(form, "note"))),
  "close-alert": quietly((form) => post(ofAlert(form, "close"), filled(form, "reason", "time", "note"))),
  contract,
  issue: quietly((form) => post("/contract/reports", { ...filled(form, "first", "last"), send: form.has("send") })),
  "sign-off": quietly((form) =>
    post(`/contract/reports/${form.get("number")}/sign-off`, {
      ...filled(form, "signed_by", "remarks"),
      send: form.has("send"),
    }),
  ),
  baseline: quietly((form) =>
    post("/baselines", {
      ...filled(form, "reason", "start", "note"),
      repaired: form.getAll("repaired"),
      rezeroed: form.getAll("rezeroed"),
    }),
  ),
};
