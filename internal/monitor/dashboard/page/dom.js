// Whatever comes from the cluster reaches the page as a text node or an attribute's
// value, through these functions. Nothing is ever parsed as HTML.

import { placeStop } from './toolbars.js';

export const $ = id => document.getElementById(id);

// el makes an element. An attribute whose name starts with "--" is a CSS variable.
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('--')) element.style.setProperty(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

// show makes parent's children look like the given ones. It keeps the elements that
// it can, so that a refresh does not cost the reader a click, the focus or a selection.
export function show(parent, children) {
  const focused = document.activeElement, range = parent.contains(focused) && focused.dataset.range;
  reconcile(parent, children);
  if (range && document.activeElement.dataset.range !== range) { // the focus follows its range
    parent.querySelector(`button[data-range="${CSS.escape(range)}"]`)?.focus({ preventScroll: true });
  }
  for (const toolbar of [parent.closest('[role=toolbar]'), ...parent.querySelectorAll('[role=toolbar]')]) {
    if (toolbar) placeStop(toolbar);
  }
}

function reconcile(parent, children) {
  children = children.filter(Boolean);
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((wanted, i) => {
    const present = parent.childNodes[i];
    if (!present) {
      parent.append(wanted);
    } else if (present.nodeName !== wanted.nodeName) {
      present.replaceWith(wanted);
    } else if (present.isEqualNode(wanted)) {
      return;
    } else if (wanted instanceof Text) {
      present.data = wanted.data;
    } else {
      for (const name of present.getAttributeNames()) if (!wanted.hasAttribute(name)) present.removeAttribute(name);
      for (const { name, value } of wanted.attributes) {
        if (name === 'style') present.style.cssText = value; // the page's policy forbids the attribute
        else present.setAttribute(name, value);
      }
      reconcile(present, [...wanted.childNodes]);
    }
  });
}

export const say = (element, text) => show(element, [new Text(text)]);

// Past the style sheet's colours, each node's hue is a golden angle from the last, so none repeats.
export const colourOf = node => `var(--node${node}, oklch(55% 0.13 ${(node * 137.508 % 360).toFixed(1)}))`;

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
export const number = n => whole.format(n);
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const millis = ms => `${ms < 10 ? +ms.toFixed(ms < 1 ? 2 : 1) : number(ms)} ms`;

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${+(bytes / 1024 ** power).toFixed(1)} ${units[power]}`;
}
