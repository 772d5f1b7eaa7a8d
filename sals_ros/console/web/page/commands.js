// Sending commands, and showing their replies, questions and errors.

import { createClassCard } from "./cards.js";
import { getElement } from "./dom.js";
import { addOverviewListener, EXPIRED_TOKEN_MESSAGE, overview, refreshOverview } from "./overview.js";

const MIN_OUTAGE_MESSAGE_MS = 3000;
const outageTimes = new Map(); // by the element that shows an error which ends when the robot is ready again

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function showMessage(text, isError = false, outputId = getElement("editor").open ? "editor-message" : "message") {
  const output = getElement(outputId);
  output.textContent = capitalize(text);
  output.classList.toggle("error", isError);
  outageTimes.delete(output);
  return output;
}

function clearOutageMessages() {
  for (const [output, startTime] of outageTimes) {
    if (overview.is_ready && performance.now() - startTime > MIN_OUTAGE_MESSAGE_MS) {
      showMessage("the robot responds again", false, output.id);
    }
  }
}

// Return {status, reply}. The status is 503 if there is no response.
async function postCommand(command) {
  try {
    const body = JSON.stringify(command);
    const response = await fetch("command", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const { status } = response;
    if (status === 401) return { status, reply: { message: EXPIRED_TOKEN_MESSAGE } };
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    return { status, reply: isJson ? await response.json() : { message: await response.text() } };
  } catch {
    return { status: 503, reply: { message: "the robot did not respond; check whether the command took effect" } };
  }
}

// Resolve to whether the operator accepts the question of `reply`.
function askConfirmation({ message, confirmation, class_ids }) {
  const dialog = getElement("confirmation");
  const classes = class_ids.flatMap((id) => overview.classes?.find((entry) => entry.id === id) ?? []);
  const cards = classes.map((entry) => Object.assign(createClassCard(entry), { tabIndex: -1 }));
  getElement("question").textContent = message;
  getElement("question-classes").replaceChildren(...cards);
  getElement("accept").textContent = confirmation;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "accept")));
}

// Return the reply, or null if the command failed or was cancelled. `outputId` overrides the message's element.
export async function sendCommand(action, fields = {}, outputId = undefined) {
  const { status, reply } = await postCommand({ action, ...fields });
  if (reply.confirmation) {
    return (await askConfirmation(reply)) ? sendCommand(action, { ...fields, is_confirmed: true }, outputId) : null;
  }
  const isSuccess = status === 200;
  if (isSuccess) await refreshOverview().catch(() => {}); // so that Undo names this command; polling reports a failure
  const output = showMessage(reply.message, !isSuccess, outputId);
  if (status === 401 || status === 503) outageTimes.set(output, performance.now());
  return isSuccess ? reply : null;
}

// Run `submit` with `element` inert, which prevents a duplicate submission.
export async function runExclusively(element, submit) {
  if (element.inert) return;
  const focusedElement = document.activeElement;
  element.inert = true;
  try {
    await submit();
  } finally {
    element.inert = false;
    if (document.activeElement === document.body) focusedElement.focus();
  }
}

addOverviewListener(clearOutageMessages);
