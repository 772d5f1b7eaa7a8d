// The page's entry point: the header, the view tabs, the text search, and the lists of unknowns and classes.

import { createCard, createClassCard } from "./cards.js";
import { openEditor } from "./class_editor.js";
import { runExclusively, sendCommand, showMessage } from "./commands.js";
import { createElement, getElement, reconcileChildren } from "./dom.js";
import { MAIN_VIEW } from "./image_view.js";
import { addOverviewListener, overview } from "./overview.js";
import { acceptSuggestion, imageView, renderSelectedUnknown, selectUnknown, setSelection } from "./selection.js";
import "./terrain.js";

const MAX_CLASS_CARDS = 60; // the filter input finds the other classes
const MAX_CLASSES_WITHOUT_FILTER = 12;
const HISTORY_TITLES = { undo: "Undo", redo: "Redo" };

function renderOverview() {
  getElement("summary").textContent = overview.summary;
  getElement("find-form").hidden = !overview.actions.includes("find");
  getElement("follow-gaze").hidden = !overview.actions.includes("follow_gaze");
  reconcileChildren(getElement("warnings"), overview.warnings, (text) => createElement("li", {}, text));
  renderHistory();
  renderViews(overview.views);
  renderUnknowns(overview.unknowns);
  if (overview.classes) renderClasses(overview.classes);
  renderGaits(overview.gaits);
}

function renderHistory() {
  for (const [action, title] of Object.entries(HISTORY_TITLES)) {
    const button = getElement(action);
    const text = overview[action] ? `${title}: ${overview[action].summary}` : title;
    button.disabled = !overview[action];
    if (button.textContent !== text) Object.assign(button, { textContent: text, title: text });
  }
}

function selectView(view) {
  imageView.view = view;
  setSelection(null);
  renderViews(overview.views);
}

function renderViews(views) {
  if (overview.is_ready && !views.includes(imageView.view)) imageView.view = MAIN_VIEW;
  const createTab = (view) => createElement("button", { type: "button", onclick: () => selectView(view) }, view);
  reconcileChildren(getElement("views"), views.length > 1 ? views : [], createTab);
  for (const tab of getElement("views").children) tab.ariaPressed = tab.item === imageView.view;
}

function createSuggestion(unknownId, name) {
  const onclick = (event) => acceptSuggestion(unknownId, name, event.currentTarget.parentElement);
  return createElement("button", { type: "button", className: "suggestion", title: `Name it ${name}`, onclick }, name);
}

function renderUnknowns(unknowns) {
  getElement("unknown-count").textContent = unknowns.length || "";
  reconcileChildren(getElement("unknowns"), unknowns, ({ id, sightings, suggestions, version }) => {
    const subtitle = sightings > 1 ? `seen ${sightings} times` : "";
    const card = createCard(`thumbnail/unknown/${id}?v=${version}`, "? unknown", subtitle, () => selectUnknown(id));
    return createElement("div", { role: "group" }, card, ...suggestions.map((name) => createSuggestion(id, name)));
  });
  renderSelectedUnknown();
}

function renderClasses(classes) {
  const query = getElement("filter").value.trim().toLowerCase();
  getElement("class-count").textContent = classes.length || "";
  getElement("filter").hidden = classes.length <= MAX_CLASSES_WITHOUT_FILTER && !query;
  getElement("classes").dataset.empty = query ? "No class matches." : "No classes yet. Select a region and type its name.";
  const matches = classes.filter(({ name }) => name.toLowerCase().includes(query));
  reconcileChildren(getElement("classes"), matches.slice(-MAX_CLASS_CARDS).reverse(), (entry) =>
    createClassCard(entry, () => openEditor(entry)));
  const names = classes.map(({ name }) => name);
  reconcileChildren(getElement("names"), names, (value) => createElement("option", { value }));
}

function renderGaits(gaits) {
  for (const id of ["gait", "gait-row"]) getElement(id).hidden = !gaits.length;
  const defaultLabels = { gait: "Gait: as set", "new-gait": "From the terrain table" };
  for (const [id, defaultLabel] of Object.entries(defaultLabels)) {
    const createOption = (value) => createElement("option", { value }, value || defaultLabel);
    reconcileChildren(getElement(id), ["", ...gaits], createOption);
  }
}

async function submitSearch(event) {
  event.preventDefault();
  getElement("find").disabled = true;
  showMessage("searching…", false, "find-message");
  await sendCommand("find", { text: getElement("find-text").value }, "find-message");
  getElement("find").disabled = false;
}

// `step_id` makes the server refuse any step but the one that the button named.
function submitHistoryStep({ currentTarget: button, detail: clickCount }) {
  if (clickCount > 1) return; // the second click of a double click
  runExclusively(button, () => sendCommand(button.id, { step_id: overview[button.id].id }));
}

history.replaceState(null, "", location.pathname); // remove the token from the URL; a cookie now holds it
for (const action of Object.keys(HISTORY_TITLES)) getElement(action).onclick = submitHistoryStep;
getElement("find-form").onsubmit = submitSearch;
getElement("follow-gaze").onclick = ({ currentTarget }) => runExclusively(currentTarget, () => sendCommand("follow_gaze"));
getElement("filter").oninput = renderOverview;
addOverviewListener(renderOverview);
