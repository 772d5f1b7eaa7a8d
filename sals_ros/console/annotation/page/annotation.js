// The annotation page. A command applies to the displayed image, and its controls are disabled until that has loaded.

import { openClassDialog } from "./class_dialog.js";
import { createElement, getElement, reconcileChildren } from "./dom.js";
import { ImageView } from "./image_view.js";
import { describeFrameRange, describeTracklet, renderCards, renderResults } from "./lists.js";
import { requestJson } from "./requests.js";

const PROGRESS_MESSAGES = { prompt: "Segmenting…", finish: "Writing the results…" };
const FRAME_STEPS = { PageUp: -1, PageDown: 1 };

const answerInput = getElement("answer");
const selectionsBeforeActions = []; // restored by Undo
let overview = { revision: "", last_frame_index: 0, question_ids: [], tracklets: [], classes: [] };
let selection = { frame_index: 0, tracklet_id: 0, prompt_id: 0 };
let isBusy = true;

const imageView = new ImageView(getElement("frame"), renderControls, runPrompt);
imageView.isLive = false;
imageView.view = "";

const findTracklet = (trackletId) => overview.tracklets.find(({ id }) => id === trackletId);

// Return the metadata of the displayed image, or null while the image of `selection` is loading.
function getLoadedImage() {
  return imageView.currentImage?.sequence_number === imageView.view ? imageView.currentImage : null;
}

function updateSelection(changes) {
  selection = { ...selection, ...changes };
  imageView.view = JSON.stringify({ ...selection, revision: overview.revision });
  renderControls();
}

function resetAnswer() {
  answerInput.value = findTracklet(selection.tracklet_id)?.name ?? "";
  answerInput.focus({ preventScroll: true });
  answerInput.select();
}

function selectTracklet(tracklet, frameIndex = tracklet.key_frame_index) {
  if (isBusy) return;
  updateSelection({ frame_index: frameIndex, tracklet_id: tracklet.id, prompt_id: 0 });
  resetAnswer();
}

function selectNextQuestion() {
  const tracklet = findTracklet(overview.question_ids[0]);
  if (!tracklet) return resetAnswer();
  selectTracklet(tracklet);
}

function showFrame(index) {
  if (isBusy) return;
  updateSelection({ frame_index: Math.min(Math.max(index, 0), overview.last_frame_index), prompt_id: 0 });
}

function showStatus(text, isError = false) {
  getElement("status").textContent = text;
  getElement("status").classList.toggle("error", isError);
}

function describeSelection(image) {
  const tracklet = findTracklet(selection.tracklet_id);
  if (image?.error) return image.error;
  if (selection.prompt_id) return "Highlighted: a new mask, not saved yet.";
  if (!tracklet) return "Choose a card, or click an object or drag a box round it.";
  const subject = `${describeTracklet(tracklet)}, ${describeFrameRange(tracklet)}`;
  if (image && !image.is_highlighted) return `No mask in this frame: ${subject}.`;
  return `Highlighted: ${subject}. Click or drag a box for a new mask.`;
}

function renderControls() {
  const image = getLoadedImage();
  const canSave = !isBusy && Boolean(image?.is_highlighted);
  const { labeled_percent: percent, question_ids: questionIds, undo_summary: undoSummary } = overview;
  getElement("review").ariaBusy = isBusy || !image;
  getElement("progress").textContent = `${percent}% of the masks have a name. Open questions: ${questionIds.length}`;
  getElement("undo-action").textContent = undoSummary ? `Undo: ${undoSummary}` : "Undo";
  getElement("undo-action").disabled = isBusy || !undoSummary;
  getElement("finish").disabled = isBusy;
  getElement("save").disabled = !canSave;
  getElement("leave-unlabeled").disabled = !canSave || Boolean(selection.prompt_id);
  getElement("remove-mask").disabled = !canSave || Boolean(selection.prompt_id);
  getElement("prompt-options").hidden = !selection.prompt_id;
  getElement("prompt-target").disabled = isBusy;
  getElement("following-count").disabled = !selection.prompt_id; // a hidden invalid value would block the form
  getElement("frame-slider").max = overview.last_frame_index;
  getElement("frame-slider").value = selection.frame_index;
  getElement("frame-caption").textContent = `Frame ${selection.frame_index} of ${overview.last_frame_index}`;
  getElement("selection-caption").textContent = describeSelection(image);
  answerInput.readOnly = isBusy; // unlike `disabled`, this keeps the focus
  answerInput.required = !(selection.prompt_id && selection.tracklet_id);
  if (image) {
    const visibleTracklets = image.tracklet_ids.map(findTracklet).filter(Boolean);
    reconcileChildren(getElement("frame-objects"), visibleTracklets, (tracklet) => {
      const onclick = () => selectTracklet(tracklet, selection.frame_index);
      return createElement("button", { type: "button", onclick }, describeTracklet(tracklet));
    });
  }
  for (const button of document.querySelectorAll("#questions > *, #tracklets > *, #frame-objects > *")) {
    button.ariaPressed = button.item.id === selection.tracklet_id;
  }
}

async function loadOverview() {
  overview = await requestJson("overview");
  const editClass = (name) => openClassDialog(name, overview.classes, async (command) => (await runEdit(command)).error);
  renderCards(overview, selectTracklet, editClass);
}

// Resolve to the server's reply, or to {error}.
async function runCommand(command) {
  if (isBusy) return { error: "Another command is running." };
  isBusy = true;
  renderControls();
  const isTracking = command.action === "save" && selection.prompt_id;
  showStatus(isTracking ? "Tracking…" : (PROGRESS_MESSAGES[command.action] ?? "Saving…"));
  const body = { ...command, selection: { ...selection, revision: overview.revision } };
  const reply = await requestJson("command", body).catch((error) => ({ error: error.message }));
  if (!reply.headline) await loadOverview().catch((error) => (reply.error ??= error.message));
  showStatus(reply.error ?? reply.message ?? "", Boolean(reply.error));
  isBusy = false;
  updateSelection({});
  return reply;
}

async function runEdit(command) {
  const previousSelection = { ...selection, prompt_id: 0 };
  const reply = await runCommand(command);
  if (reply.error) return reply;
  selectionsBeforeActions.push(previousSelection);
  updateSelection({ tracklet_id: reply.tracklet_id, prompt_id: 0 });
  resetAnswer();
  return reply;
}

// After an answer, select the next question. After a correction, keep its result on display.
async function runAnswer(command) {
  const isQuestion = !selection.prompt_id && overview.question_ids.includes(selection.tracklet_id);
  const reply = await runEdit(command);
  if (isQuestion && !reply.error) selectNextQuestion();
}

async function runPrompt(coordinates, image) {
  if (isBusy || JSON.parse(image.sequence_number).frame_index !== selection.frame_index) return;
  const reply = await runCommand({ action: "prompt", coordinates });
  if (reply.error) return;
  const options = reply.overlapping_ids.map((id) => new Option(`the mask of ${describeTracklet(findTracklet(id))}`, id));
  getElement("prompt-target").replaceChildren(...(reply.duplicate_id ? [] : [new Option("a new object", 0)]), ...options);
  getElement("prompt-target").value = reply.duplicate_id;
  updateSelection({ tracklet_id: reply.duplicate_id, prompt_id: reply.prompt_id });
  resetAnswer();
}

async function undoAction() {
  if ((await runCommand({ action: "undo" })).error) return;
  updateSelection(selectionsBeforeActions.pop() ?? { prompt_id: 0 });
  resetAnswer();
}

async function finishAnnotation() {
  const reply = await runCommand({ action: "finish" });
  if (!reply.error) renderResults(reply);
}

// The second click of a double click would apply to the next question, or undo an earlier action.
function addClickHandler(id, handleClick) {
  getElement(id).onclick = (event) => event.detail > 1 || handleClick();
}

addClickHandler("undo-action", undoAction);
addClickHandler("finish", finishAnnotation);
addClickHandler("leave-unlabeled", () => runAnswer({ action: "dismiss" }));
addClickHandler("remove-mask", () => runEdit({ action: "remove_mask" }));
getElement("discard-prompt").onclick = () => showFrame(selection.frame_index);
getElement("previous-frame").onclick = () => showFrame(selection.frame_index - 1);
getElement("next-frame").onclick = () => showFrame(selection.frame_index + 1);
getElement("frame-slider").oninput = (event) => showFrame(event.target.valueAsNumber);
getElement("prompt-target").onchange = (event) => {
  updateSelection({ tracklet_id: Number(event.target.value) });
  resetAnswer();
};
getElement("answer-form").onsubmit = (event) => {
  event.preventDefault();
  const followingCount = selection.prompt_id ? getElement("following-count").valueAsNumber : 0;
  runAnswer({ action: "save", name: answerInput.value, following_count: followingCount });
};
document.onkeydown = (event) => {
  if (!(event.key in FRAME_STEPS) || getElement("class-dialog").open || getElement("review").hidden) return;
  event.preventDefault();
  showFrame(selection.frame_index + FRAME_STEPS[event.key]);
};

await loadOverview();
isBusy = false;
updateSelection({});
selectNextQuestion();
