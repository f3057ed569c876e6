// Elements are built from text and never from markup, so no record can become part of the page.

/** @typedef {Node | string | false | undefined} Child */

const svgTags = new Set(["svg", "path", "line", "rect"]);

/**
 * @param {string} tagAndClasses such as "p.note.small"
 * @param {Record<string, string | number | false | undefined>} attributes
 * @param {...Child} children
 * @returns {Element}
 */
export function h(tagAndClasses, attributes, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {Node | undefined} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Makes an element's children like the wanted ones. It keeps what it can, so that focus, selection
 * and a click under way outlast an update. An element with a data-key never changes.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
export function patch(parent, wanted) {
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  wanted.forEach((next, i) => {
    const present = parent.childNodes[i];
    const key = keyOf(next);
    if (key !== null || !present || keyOf(present) !== null || present.nodeName !== next.nodeName) {
      const node = (key !== null && keyed.get(key)) || next;
      if (node !== present) parent.insertBefore(node, present ?? null);
    } else if (present instanceof Element && next instanceof Element) {
      copyAttributes(present, next);
      patch(present, [...next.childNodes]);
    } else if (present.nodeValue !== next.nodeValue) {
      present.nodeValue = next.nodeValue;
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Element} to
 * @param {Element} from
 */
function copyAttributes(to, from) {
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name)) to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
}
