// The parts of the page that are text.
import { $, colourOf, el, millis, number, say, show, size } from './dom.js';

const systemRange = 1;
const maxExamples = 4;
const clock = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

const fact = (name, value) => el('div', {}, el('dt', {}, name), el('dd', {}, value));

export function drawTotals(view) {
  const now = view.samples.find(sample => sample.age === 0);
  say($('origin'), `Cluster ${view.cluster}, as node ${view.self} sees it`);
  show($('totals'), [
    fact('nodes up', `${view.nodes.filter(node => node.up).length} of ${view.nodes.length}`),
    fact(view.ranges === 1 ? 'range' : 'ranges', `${view.unknownSpans ? 'over ' : ''}${number(view.ranges - view.unknownSpans)}`),
    fact('requests/s', now ? number(now.reads.rate + now.writes.rate) : '–'),
    fact('write p99', now?.writes.rate ? millis(now.writes.p99) : '–'),
  ]);
}

function alertLine({ severity, text, advice, ranges = [], range_count: count = 0 }) {
  const examples = ranges.slice(0, maxExamples);
  return el('p', { class: severity },
    el('b', {}, text),
    ...examples.map(range => el('button', { 'data-range': range }, range === systemRange ? 'system' : `${range}`)),
    count > examples.length && ' …',
    ` ${advice}`);
}

// A notice comes and goes with the load, so it is kept below the picture, which it would shift.
// One that explains the strip's bars stays above.
const isAside = ({ severity, kind }) => severity === 'notice' && kind !== 'under-replicated';

export function drawAlerts({ health, verdict, alerts = [] }) {
  const allWell = verdict === 'healthy' && health === 'healthy';
  show($('alerts'), [
    allWell && el('p', { class: 'healthy' }, 'Every range has a leader and all of its replicas.'),
    ...alerts.filter(alert => !isAside(alert)).map(alertLine),
  ]);
  show($('notices'), alerts.filter(isAside).map(alertLine));
}

function replicaRow({ node, role, term, commit, applied }) {
  return el('tr', {},
    el('td', {}, el('i', { class: 'cell leader', '--colour': colourOf(node) }), ` ${node}`),
    el('td', {}, role),
    ...[term, commit, applied].map(n => el('td', {}, term ? number(n) : '–')));
}

export function drawDetail({ detail, keyError }, asked) {
  $('key').ariaInvalid = Boolean(keyError);
  if (keyError) return show($('detail'), [el('p', { class: 'critical', role: 'alert' }, `Nothing was looked up: ${keyError}`)]);
  if (!detail) {
    const why = asked ? `Range ${asked} is not there. It may have merged into its neighbour.` : 'Choose a range to see the state of its replicas.';
    return show($('detail'), [el('p', { class: 'note' }, why)]);
  }
  show($('detail'), [
    el('h2', {}, detail.title),
    el('p', { class: detail.health }, detail.summary),
    detail.range === systemRange
      ? el('p', { class: 'note' }, 'It holds the nodes, the settings and the directory of ranges. Its leader decides where replicas go.')
      : el('dl', {},
        detail.key && fact('Key', el('code', {}, detail.key)),
        fact('From', el('code', {}, detail.start)),
        fact('Before', el('code', {}, detail.end)),
        fact('Holds', `${size(detail.bytes)}, at ${number(detail.load)} requests/s`)),
    detail.replicas && el('table', {},
      el('thead', {}, el('tr', {}, ...['Node', 'Role', 'Term', 'Commit', 'Applied'].map(name => el('th', {}, name)))),
      el('tbody', {}, ...detail.replicas.map(replicaRow))),
  ]);
}

function eventLines(events) {
  if (events.length === 0) return [el('li', { class: 'note' }, 'None yet.')];
  return events.map(event => el('li', { class: event.kind, 'data-range': event.range },
    el('div', {}, el('b', {}, event.kind), el('time', {}, clock.format(event.at / 1000))),
    el('div', {}, el('p', {}, event.text.replace(/ (\d+)$/, '\u00a0$1')), el('p', { class: 'note' }, `Why: ${event.reason}`))));
}

// Nodes have a list of their own, where the elections that an outage causes cannot bury it.
export function drawEvents({ events = [] }) {
  show($('node-events'), eventLines(events.filter(event => !event.range)));
  show($('events'), eventLines(events.filter(event => event.range)));
}
