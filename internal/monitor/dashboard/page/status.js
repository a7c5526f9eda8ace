// The tables of shardd status: the nodes, and what clients are doing.
import { $, colourOf, el, number, show, size } from './dom.js';

const absent = '–';

function table(header, rows) {
  return rows.length > 0 && el('table', {},
    el('thead', {}, el('tr', {}, ...header.map(name => el('th', {}, name)))),
    el('tbody', {}, ...rows.map(cells => el('tr', {}, ...cells.map((cell, i) => el('td', { 'data-name': header[i] }, cell))))));
}

const keys = text => el('code', {}, text);
const rangeButton = range => el('button', { 'data-range': range, 'aria-label': `Range ${range}` }, `${range}`);

function nodeRow(node) {
  const live = [size(node.freeBytes), number(node.clients), node.expiry?.slice(0, 10) ?? absent, node.uptime, node.version];
  return [
    el('span', {}, el('i', { class: 'cell leader', '--colour': colourOf(node.id) }), ` ${node.id}`),
    node.zone ? `${node.addr} (${node.zone})` : node.addr,
    el('span', { class: node.state === 'live' ? false : 'trouble' }, node.state),
    ...live.map(cell => node.up ? cell : absent),
  ];
}

export function drawStatus({ nodes, activity: { hotRanges = [], hotKeys = [], readers = [], locks = [] } }) {
  show($('nodes'), [table(['Node', 'Address', 'State', 'Disk free', 'Clients', 'Cert ends', 'Uptime', 'Version'], nodes.map(nodeRow))]);
  const hot = spot => [keys(spot.keys), rangeButton(spot.range), number(spot.rate)];
  const tables = [
    table(['Locked key', 'Range', 'Holder', 'Held', 'Waiting'], locks.map(lock =>
      [keys(lock.key), rangeButton(lock.range), lock.holder, lock.held, lock.waiting ? `${lock.waiting}: ${lock.waiters.join(', ')}` : absent])),
    table(['Oldest reader', 'Open', 'Idle'], readers.map(reader => [reader.owner, reader.age, reader.idle])),
    table(['Hottest ranges', 'Range', 'Requests/s'], hotRanges.map(hot)),
    table(['Hottest keys', 'Range', 'Requests/s'], hotKeys.map(hot)),
  ];
  show($('activity'), tables.some(Boolean) ? tables : [el('p', { class: 'note' }, 'No range is busy, no reader is old, and no key is locked.')]);
}
