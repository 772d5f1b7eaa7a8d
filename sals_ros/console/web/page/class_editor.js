// The dialog that edits a class and its lessons.

import { createCard } from "./cards.js";
import { runExclusively, sendCommand, showMessage } from "./commands.js";
import { getElement, reconcileChildren } from "./dom.js";
import { addOverviewListener, overview } from "./overview.js";

const dialog = getElement("editor");
let editedClass = null; // as it was when the dialog opened
let selectedLessonId = null;

export function openEditor(entry) {
  editedClass = entry;
  selectedLessonId = null;
  getElement("new-name").value = entry.name;
  getElement("new-gait").value = entry.gait;
  dialog.showModal();
  showMessage("");
  renderLessons();
}

function selectLesson(lessonId) {
  selectedLessonId = lessonId;
  getElement("lesson-class").value = "";
  renderLessons();
}

function renderLessons() {
  if (!dialog.open) return;
  const lessonIds = overview.classes.find(({ id }) => id === editedClass.id)?.lesson_ids;
  if (!lessonIds) return dialog.close(); // its last lesson is gone
  const lessons = lessonIds.map((id, index) => ({ id, title: `Lesson ${index + 1}` }));
  getElement("lesson-count").textContent = lessons.length;
  reconcileChildren(getElement("lessons"), lessons, ({ id, title }) =>
    createCard(`thumbnail/lesson/${id}`, title, "", () => selectLesson(id)));
  for (const card of getElement("lessons").children) card.ariaPressed = card.item.id === selectedLessonId;
  getElement("lesson-form").hidden = !lessonIds.includes(selectedLessonId);
}

function submitClassCommand(action, fields = {}) {
  return runExclusively(getElement("editor-form"), async () => {
    const reply = await sendCommand(action, { name: editedClass.name, ...fields });
    if (!reply) return;
    dialog.close();
    showMessage(reply.message);
  });
}

function submitLessonCommand(action, fields = {}) {
  const submit = () => sendCommand(action, { lesson_id: selectedLessonId, ...fields });
  return runExclusively(getElement("lesson-form"), submit);
}

getElement("editor-form").onsubmit = (event) => {
  event.preventDefault();
  const { value, selectedIndex } = getElement("new-gait"); // none is selected if the table lacks the class's gait
  const gait = selectedIndex < 0 || value === editedClass.gait ? null : value;
  submitClassCommand("edit_class", { new_name: getElement("new-name").value, gait });
};
getElement("lesson-form").onsubmit = (event) => {
  event.preventDefault();
  submitLessonCommand("move_lesson", { name: getElement("lesson-class").value });
};
getElement("remove-lesson").onclick = () => submitLessonCommand("remove_lesson");
getElement("forget").onclick = () => submitClassCommand("forget");
getElement("cancel").onclick = () => dialog.close();
addOverviewListener(renderLessons);
