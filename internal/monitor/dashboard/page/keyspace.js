// The strip of ranges and the grid of replicas, which share their columns.
import { $, colourOf, counted, el, number, say, show, size } from './dom.js';
import { placeStop } from './toolbars.js';

const axisLabelPixels = 150;

const place = column => ({ '--left': column.left, '--width': column.width });

// A click opens a range, or zooms in on a column of many.
const target = column => column.count > 1
  ? { 'data-first': column.first, 'data-count': column.count }
  : { 'data-range': column.range || undefined };

const leaders = column => Object.entries(column.held).filter(([, held]) => held.leaders > 0);

function describe(column) {
  const name = column.range ? `Range ${column.range}` : column.count > 1 ? counted(column.count, 'range') : 'No replica answered';
  const led = leaders(column).map(([node]) => `node ${node}`).join(', ') || 'nobody';
  return `${name}: ${column.start} to ${column.end}\nLed by ${led}; ${column.health}\n${size(column.bytes)}, ${number(column.load)} requests/s`;
}

// paint stacks the leaders' colours, each as tall as its share of the column's ranges.
function paint(column) {
  let top = 0;
  const bands = leaders(column).map(([node, held]) => `${colourOf(node)} ${top}% ${top += 100 * held.leaders / column.count}%`);
  return `linear-gradient(${[...bands, `transparent ${top}% 100%`]})`;
}

// drawn has the columns that the strip's buttons now stand for.
let drawn = [];

// successor returns the place among new columns of what an old one showed: the same range or, if
// that has merged, the one that absorbed it. Groups of ranges go by their place in key order.
function successor(old, columns) {
  const at = range => columns.findIndex(column => column.range === range);
  if (old.range && columns.every(column => column.count === 1)) {
    const survivor = drawn.slice(0, drawn.indexOf(old) + 1).findLast(column => column.range && at(column.range) >= 0);
    if (survivor) return at(survivor.range);
  }
  return Math.max(0, columns.findLastIndex(column => column.first <= old.first));
}

function drawStrip(view, pixels) {
  const focused = drawn[[...$('strip').children].indexOf(document.activeElement)];
  const index = view.detail?.index ?? -1;
  show($('strip'), view.columns.map(column => {
    const opened = index >= column.first && index < column.first + column.count;
    const label = column.range ? `${column.range}` : '';
    return el('button', {
      class: `${column.health}${opened ? ' opened' : ''}`, title: describe(column), 'aria-label': describe(column),
      'data-leader': column.range ? leaders(column)[0]?.[0] : undefined,
      ...target(column), ...place(column), '--paint': paint(column),
    }, column.width * pixels > 6 + 8 * label.length && label);
  }));
  if (focused) $('strip').children[successor(focused, view.columns)].focus({ preventScroll: true });
  drawn = view.columns;
}

function drawAxis(view, pixels) {
  const labelled = [];
  for (const column of view.columns) {
    const last = labelled.at(-1);
    if (!last || Math.min(column.left - last.left, 1 - column.left) * pixels >= Math.min(axisLabelPixels, pixels / 3)) labelled.push(column);
  }
  show($('axis'), labelled.map((column, i) =>
    el('code', { '--left': column.left, '--width': (labelled[i + 1]?.left ?? 1) - column.left, title: column.start }, column.start)));
}

function cell(node, column) {
  const held = column.held[node.id];
  if (!held) return false;
  const role = !node.up ? 'down' : column.count > 1 ? 'many' : held.leaders ? 'leader' : held.learners ? 'learner' : 'follower';
  const title = column.count > 1
    ? `Node ${node.id} has ${number(held.replicas)} of these ${number(column.count)} ranges, and leads ${number(held.leaders)}`
    : `Range ${column.range} on node ${node.id}: ${role}`;
  const shares = column.count > 1 && { '--held': held.replicas / column.count, '--led': held.leaders / column.count };
  return el('i', { class: `cell ${role}`, title, ...target(column), ...place(column), ...shares });
}

function drawGrid(view) {
  show($('grid'), view.nodes.map(node => {
    const trouble = node.full ? 'disk full' : node.state !== 'live' && node.state;
    return el('div', { class: 'lane', 'data-node': node.id, '--colour': colourOf(node.id) },
      el('div', { class: 'node', title: `${node.addr}${node.zone && ` in zone ${node.zone}`}` },
        el('b', {}, `Node ${node.id}`),
        el('span', { class: trouble ? 'trouble' : 'note' }, trouble || `leads ${number(node.leaders)} of ${number(node.replicas)}`)),
      el('div', { class: 'cells' }, ...view.columns.map(column => cell(node, column))));
  }));
}

export function drawKeyspace(view) {
  const zoomed = view.count < view.ranges, pixels = $('strip').clientWidth;
  const part = zoomed ? `Ranges ${number(view.first + 1)} to ${number(view.first + view.count)} of ${number(view.ranges)}, in key order. Escape zooms out. ` : '';
  say($('strip-note'), part + (view.columns.length < view.count
    ? `Each column is about ${counted(Math.round(view.count / view.columns.length), 'range')}, coloured by their leaders. Choose one to zoom in.`
    : 'Each block is a range of keys with a Raft group of its own, coloured by the node that leads it.'));
  const losesFocus = !zoomed && $('window').contains(document.activeElement);
  $('window').hidden = !zoomed;
  $('earlier').ariaDisabled = view.first === 0;
  $('later').ariaDisabled = view.first + view.count === view.ranges;
  placeStop($('window'));
  drawStrip(view, pixels);
  if (losesFocus) $('strip').firstChild.focus();
  drawAxis(view, pixels);
  drawGrid(view);
}
