// Fetches views and draws them, and turns the reader's clicks and keys into changes of place.
import { $ } from './dom.js';
import { drawKeyspace } from './keyspace.js';
import { drawCharts } from './charts.js';
import { noteDrawn, noteFailure } from './freshness.js';
import { drawAlerts, drawDetail, drawEvents, drawTotals } from './panels.js';
import { adjust, goTo, place, zoomIn, zoomOut } from './place.js';
import { drawStatus } from './status.js';

const leastWindow = 24;
const retryMillis = 1000;
const timeoutMillis = 15000;

let view, timer, latest = 0;

// The style sheet says how narrow a column may be, which depends on what points at it.
function columnLimits() {
  const pixels = $('strip').clientWidth, least = parseFloat(getComputedStyle($('strip')).getPropertyValue('--least-column'));
  return { columns: Math.max(2, Math.floor(pixels / least)), pixels, leastPixels: least };
}

async function fetchView() {
  const response = await fetch(`view.json?${new URLSearchParams({ ...place(), ...columnLimits() })}`, { signal: AbortSignal.timeout(timeoutMillis) })
    .catch(() => { throw new Error('The node that serves this page does not answer.'); });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// refresh returns the view that it drew, unless it failed or a later one overtook it.
async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const answer = await fetchView().catch(failure => failure);
  if (turn !== latest) return;
  const failed = answer instanceof Error;
  timer = setTimeout(refresh, failed ? retryMillis : answer.wait);
  if (failed) return noteFailure(answer.message);

  view = answer;
  noteDrawn(view.wait);
  document.body.classList.add('drawn');
  drawTotals(view);
  drawAlerts(view);
  drawKeyspace(view);
  drawCharts(view);
  drawStatus(view);
  drawDetail(view, place().range);
  drawEvents(view);
  return view;
}

function go(change) {
  goTo(change);
  return refresh();
}

// open shows a range's replicas, and brings the range into the window.
async function open(choice) {
  const detail = (await go({ range: 0, key: '', ...choice }))?.detail;
  $('range').scrollIntoView({ block: 'nearest' });
  if (detail?.index >= 0 && (detail.index < view.first || detail.index >= view.first + view.count)) {
    adjust({ first: Math.max(0, detail.index - (view.count >> 1)) });
    refresh();
  }
}

// zoom shows some ranges, with their neighbours if they are few. It always narrows the window.
function zoom(first, count) {
  const margin = Math.max(0, Math.min(leastWindow, view.columns.length) - count) >> 1;
  zoomIn({ first: Math.max(0, first - margin), count: count + 2 * margin });
  refresh();
}

function followAddress() {
  $('key').value = place().key;
  refresh();
}

document.addEventListener('click', ({ target }) => {
  const { range, first, count } = target.closest('[data-range], [data-count]')?.dataset ?? {};
  if (range) open({ range: +range });
  else if (count) zoom(+first, +count);
});
document.addEventListener('keydown', ({ key, target }) => {
  const clearsText = target === $('key') && target.value !== '';
  if (key !== 'Escape' || clearsText || place().count === 0) return;
  zoomOut();
  refresh();
});
$('find').addEventListener('submit', event => {
  event.preventDefault();
  open({ key: $('key').value });
});
$('all').addEventListener('click', () => go({ first: 0, count: 0 }));
$('earlier').addEventListener('click', () => go({ first: Math.max(0, view.first - view.count) }));
$('later').addEventListener('click', () => go({ first: Math.min(view.first + view.count, view.ranges - view.count) }));
window.addEventListener('popstate', followAddress);
window.addEventListener('resize', refresh);
followAddress();
