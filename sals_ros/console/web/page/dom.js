// DOM helpers. Strings become text nodes, so a class name is never parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Render one child per item. Children of unchanged items are reused, which preserves focus, touches and loaded images.
export function reconcileChildren(parent, items, createChild) {
  const keys = items.map((item) => JSON.stringify(item));
  const keySet = new Set(keys);
  const reusedChildren = new Map();
  for (const child of [...parent.children]) {
    if (keySet.has(child.key)) reusedChildren.set(child.key, child);
    else child.remove();
  }
  let nextChild = parent.firstElementChild;
  items.forEach((item, index) => {
    const key = keys[index];
    const child = reusedChildren.get(key) ?? Object.assign(createChild(item), { key, item });
    if (child === nextChild) nextChild = nextChild.nextElementSibling;
    else parent.insertBefore(child, nextChild);
  });
}
