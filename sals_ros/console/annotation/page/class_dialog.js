// The dialog that renames, merges or forgets a class.

import { getElement } from "./dom.js";

// `runCommand(command)` resolves to the error message, or to null on success.
export function openClassDialog(name, classes, runCommand) {
  const dialog = getElement("class-dialog");
  const input = getElement("class-name");
  const status = getElement("class-status");
  const getNameKey = (text) => text.trim().normalize("NFKC").toLowerCase();

  async function submitAction(action) {
    status.textContent = (await runCommand({ action, name, new_name: input.value })) ?? "";
    if (!status.textContent) dialog.close();
  }

  input.oninput = () => {
    const target = classes.find((other) => other.name !== name && getNameKey(other.name) === getNameKey(input.value));
    getElement("merge-class").hidden = !target;
    getElement("rename-class").disabled = Boolean(target);
    status.textContent = target ? `“${target.name}” exists. Merge moves every lesson of “${name}” into it.` : "";
  };
  getElement("class-form").onsubmit = (event) => {
    event.preventDefault();
    submitAction("rename");
  };
  getElement("merge-class").onclick = () => submitAction("merge");
  getElement("forget-class").onclick = () => submitAction("forget");
  getElement("close-dialog").onclick = () => dialog.close();
  input.value = name;
  input.oninput();
  dialog.showModal();
  input.select();
}
