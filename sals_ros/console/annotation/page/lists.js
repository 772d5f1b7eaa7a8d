// The cards of questions, objects and classes, and the summary of the results.

import { createElement, getElement, reconcileChildren } from "./dom.js";

export const describeTracklet = ({ id, name }) => (name ? `${name} (object ${id})` : `object ${id}`);

export function describeFrameRange({ first_frame_index: first, last_frame_index: last }) {
  return first === last ? `frame ${first}` : `frames ${first}–${last}`;
}

function createCard(thumbnailPath, revision, onclick, ...children) {
  const image = createElement("img", { alt: "", loading: "lazy", src: `thumbnail/${thumbnailPath}?${revision}` });
  return createElement("button", { type: "button", className: "card", onclick }, image, ...children);
}

export function renderCards(overview, onSelectTracklet, onSelectClass) {
  const { revision, question_ids: questionIds, tracklets, classes } = overview;
  const createTrackletCard = (tracklet) =>
    createCard(
      `tracklet/${tracklet.id}`,
      revision,
      () => onSelectTracklet(tracklet),
      createElement("span", {}, tracklet.name || `Object ${tracklet.id}`),
      createElement("small", {}, describeFrameRange(tracklet)),
    );
  const createClassCard = ({ id, name }) =>
    createCard(`class/${id}`, revision, () => onSelectClass(name), createElement("span", {}, name));
  const questions = tracklets.filter(({ id }) => questionIds.includes(id));
  const others = tracklets
    .filter(({ id }) => !questionIds.includes(id))
    .sort((first, second) => first.first_frame_index - second.first_frame_index);
  reconcileChildren(getElement("questions"), questions, createTrackletCard);
  reconcileChildren(getElement("tracklets"), others, createTrackletCard);
  reconcileChildren(getElement("class-cards"), classes, createClassCard);
  reconcileChildren(getElement("class-names"), classes, ({ name }) => createElement("option", { value: name }));
}

export function renderResults({ headline, notes, files }) {
  const createRow = ([path, description]) =>
    createElement("tr", {}, createElement("td", {}, createElement("code", {}, path)), createElement("td", {}, description));
  for (const id of ["review", "progress", "undo-action", "finish"]) getElement(id).hidden = true;
  getElement("results").hidden = false;
  getElement("results-notes").append(...notes.map((note) => createElement("p", {}, note)));
  getElement("results-files").append(...Object.entries(files).map(createRow));
  getElement("results-headline").textContent = headline;
  getElement("results-headline").focus();
}
