// Fetches views, and keeps which part of the cluster the reader has asked to see.
import { $ } from './dom.js';
import { drawKeyspace } from './keyspace.js';
import { drawCharts } from './charts.js';
import { drawAlerts, drawDetail, drawEvents, drawFailure, drawTotals } from './panels.js';

const leastColumnPixels = 12;
const leastWindow = 24;
const retryMillis = 2000;
const timeoutMillis = 15000;

const query = { first: 0, count: 0, range: 0, key: '' };
let view, timer, latest = 0;

async function fetchView() {
  const columns = Math.floor($('strip').clientWidth / leastColumnPixels);
  const response = await fetch(`view.json?${new URLSearchParams({ ...query, columns })}`, { signal: AbortSignal.timeout(timeoutMillis) })
    .catch(() => { throw new Error('The node that serves this page does not answer.'); });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// refresh returns the view that it drew, unless it failed or a later one overtook it.
async function refresh(change) {
  Object.assign(query, change);
  clearTimeout(timer);
  const turn = ++latest;
  const answer = await fetchView().catch(failure => failure);
  if (turn !== latest) return;
  const failed = answer instanceof Error;
  timer = setTimeout(refresh, failed ? retryMillis : answer.wait);
  document.body.classList.toggle('stale', failed);
  if (failed) return drawFailure(answer.message);

  view = answer;
  document.querySelector('main').hidden = false;
  drawTotals(view);
  drawAlerts(view);
  drawKeyspace(view);
  drawCharts(view);
  drawDetail(view, query.range);
  drawEvents(view);
  return view;
}

// open shows a range's replicas, and brings the range into the window.
async function open(choice) {
  const detail = (await refresh({ range: 0, key: '', ...choice }))?.detail;
  $('range').scrollIntoView({ block: 'nearest' });
  if (detail?.index >= 0 && (detail.index < view.first || detail.index >= view.first + view.count)) {
    refresh({ first: Math.max(0, detail.index - (view.count >> 1)) });
  }
}

// zoom shows some ranges, with their neighbours if they are few. It always narrows the window.
function zoom(first, count) {
  const margin = Math.max(0, Math.min(leastWindow, view.columns.length) - count) >> 1;
  refresh({ first: Math.max(0, first - margin), count: count + 2 * margin });
}

document.addEventListener('click', ({ target }) => {
  const { range, first, count } = target.closest('[data-range], [data-count]')?.dataset ?? {};
  if (range) open({ range: +range });
  else if (count) zoom(+first, +count);
});
$('find').addEventListener('submit', event => {
  event.preventDefault();
  open({ key: $('key').value });
});
$('all').addEventListener('click', () => refresh({ first: 0, count: 0 }));
$('earlier').addEventListener('click', () => refresh({ first: Math.max(0, view.first - view.count) }));
$('later').addEventListener('click', () => refresh({ first: view.first + view.count }));
window.addEventListener('resize', () => view && drawCharts(view));
refresh();
