// The selection, and the commands that apply to it. A region is a frame and a mask, which this page holds.

import { runExclusively, sendCommand, showMessage } from "./commands.js";
import { createElement, getElement, reconcileChildren } from "./dom.js";
import { ImageView } from "./image_view.js";
import { addOverviewListener, overview } from "./overview.js";
import { fetchResource } from "./polling.js";

// `fields` identify it in a command; for a region they are a promise, which gives null if the pick fails.
// A region also has `trackId` and `label`; the others have `unknownId`, `isGround`, or a lost `trackId`.
// The view pauses on its `image`, if it has one.
let selection = null;
let isRedrawing = false;

export const imageView = new ImageView(getElement("image"), renderTracks, handlePick);
imageView.onPress = requestFrame;

// Fetch the undecorated frame of `image` now, since the server keeps it for only a few seconds.
function requestFrame(image) {
  if (!image.view) return; // an unknown's highlight
  image.frame ??= fetchResource(`frame/${image.sequence_number}`).then((response) => response.text(), () => "");
}

function copyBitmap(bitmap) {
  const copy = new OffscreenCanvas(bitmap.width, bitmap.height);
  copy.getContext("2d").drawImage(bitmap, 0, 0);
  return copy;
}

function decodeJpeg(base64) {
  return createImageBitmap(new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]));
}

function readForm() {
  return { name: getElement("name").value, gait: getElement("gait").value };
}

// Select `target`, or nothing if it is null. The name and gait of the previous selection never carry over.
export function setSelection(target, { name, gait } = { name: "", gait: "" }) {
  selection = target;
  isRedrawing = false;
  getElement("name").value = name;
  getElement("gait").value = gait;
  renderSelection();
  if (target) getElement("name").focus();
}

// Pause on `image` and enable the form before the reply, so that typing can start during segmentation.
function selectRegion(action, image, request) {
  requestFrame(image);
  const fallback = action === "redraw" ? selection : null;
  const target = { image: { ...image, bitmap: copyBitmap(image.bitmap) } };
  const resolveFields = async () => {
    const source = { view: image.view, stamp: image.stamp, frame: await image.frame };
    const reply = await sendCommand(action, { ...source, ...request });
    if (!reply) {
      if (selection === target) setSelection(fallback, fallback ? readForm() : undefined);
      return null;
    }
    target.image = { ...target.image, bitmap: await decodeJpeg(reply.highlight) };
    Object.assign(target, { isOutlined: true, trackId: reply.track_id, label: reply.label });
    renderSelection();
    return { ...source, track_id: reply.track_id, mask: reply.mask };
  };
  target.fields = resolveFields();
  setSelection(target, fallback ? readForm() : undefined);
}

function handlePick(coordinates, image) {
  if (!image.view) setSelection(null);
  else if (image.view.endsWith(" sensor")) showMessage("select in the camera's views; a sensor's view only shows its labels");
  else if (isRedrawing) selectRegion("redraw", image, { coordinates, track_id: selection.trackId });
  else selectRegion("pick", image, { coordinates });
}

function selectTrack(trackId, state) {
  if (state === "lost") setSelection({ trackId, fields: { track_id: trackId } });
  else selectRegion("pick", imageView.currentImage, { track_id: trackId });
}

export function selectUnknown(unknownId) {
  setSelection({ unknownId, fields: { unknown_id: unknownId } });
}

function toggleGroundSelection() {
  setSelection(selection?.isGround ? null : { isGround: true, fields: {} });
  showMessage(selection ? "the name applies to the last metre that the robot has driven when you press Enter" : "");
}

function toggleRedrawing() {
  isRedrawing = !isRedrawing;
  showMessage(isRedrawing ? "click the object, or drag a box around it" : "");
  renderSelection();
}

// Release the selection at once, so that the next one starts empty, and restore it if the command fails.
async function submitSelection(action, extraFields = {}) {
  const target = selection;
  const form = readForm();
  setSelection(null);
  const fields = await target.fields;
  if (!fields || (await sendCommand(action, { ...fields, ...extraFields }))) return;
  if (!selection) setSelection(target, form);
  else if (action === "label") getElement("message").prepend(`“${form.name}” was not learned. `);
}

// The gait selector applies only if the unknown is the selection.
export function acceptSuggestion(unknownId, name, entry) {
  return runExclusively(entry, () =>
    selection?.unknownId === unknownId
      ? submitSelection("label", { ...readForm(), name })
      : sendCommand("label", { name, unknown_id: unknownId }));
}

function renderTracks() {
  const tracks = (imageView.currentImage?.objects ?? []).map(({ id, state, label }) => ({ id, state, label }));
  reconcileChildren(getElement("tracks"), tracks, ({ id, state, label }) =>
    createElement("button", { type: "button", className: state, onclick: () => selectTrack(id, state) }, label ?? state));
  for (const chip of getElement("tracks").children) chip.ariaPressed = chip.item.id === selection?.trackId;
}

// Pause on the frame and outline that naming the unknown would teach. They change with its `version`.
async function loadHighlight(target, version) {
  target.version = version;
  try {
    const response = await fetchResource(`thumbnail/highlight/${target.unknownId}?v=${version}`);
    const bitmap = await createImageBitmap(await response.blob());
    if (target.version === version) Object.assign(target, { image: { bitmap }, isOutlined: true });
    renderSelection();
  } catch {
    target.version = null; // the next overview retries
  }
}

export function renderSelectedUnknown() {
  for (const entry of getElement("unknowns").children) {
    const { id, version } = entry.item;
    const isSelected = id === selection?.unknownId;
    entry.querySelector(".card").ariaPressed = isSelected;
    if (isSelected && selection.version !== version) loadHighlight(selection, version);
  }
}

function renderSelection() {
  const canBeNamed = selection?.image || selection?.unknownId || selection?.isGround;
  const isTracked = selection?.trackId && selection.trackId !== "0";
  for (const id of ["name", "gait", "teach"]) getElement(id).disabled = !canBeNamed;
  getElement("name").placeholder = canBeNamed ? "Class name, then Enter" : "Click or box any region";
  getElement("correct").hidden = !selection?.trackId;
  getElement("correct").ariaPressed = isRedrawing;
  getElement("drop").hidden = !isTracked;
  getElement("dismiss").hidden = !selection?.unknownId;
  getElement("ground").ariaPressed = Boolean(selection?.isGround);
  getElement("reject").hidden = !selection?.label;
  getElement("reject").textContent = `This is not ${selection?.label}`;
  getElement("resume").hidden = !selection?.image;
  getElement("image").classList.toggle("outlined", Boolean(selection?.isOutlined));
  imageView.pinnedImage = selection?.image ?? null;
  imageView.draw();
  renderTracks();
  renderSelectedUnknown();
}

getElement("label-form").onsubmit = (event) => {
  event.preventDefault();
  submitSelection(selection.isGround ? "label_ground" : "label", readForm());
};
getElement("reject").onclick = () => submitSelection("reject", { name: selection.label });
getElement("drop").onclick = () => submitSelection("drop_track");
getElement("dismiss").onclick = () => submitSelection("dismiss");
getElement("correct").onclick = toggleRedrawing;
getElement("ground").onclick = toggleGroundSelection;
getElement("resume").onclick = () => setSelection(null);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) setSelection(null);
});
addOverviewListener(() => (getElement("ground").hidden = !overview.actions.includes("label_ground")));
renderSelection();
