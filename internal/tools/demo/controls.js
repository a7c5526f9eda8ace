// The demo's part of the dashboard: its story and its buttons.
//
// A button never moves and never changes what it does, so the second half of a double click
// cannot land on another action. Only Pause does both jobs, and it is busy for longer than that takes.
import { $, colourOf, el, show } from './dom.js';

const pollMillis = 500;
const leastBusyMillis = 600;

const busy = new Set();
let panel = {}, refusal = '', latest = 0;

const sleep = millis => new Promise(resolve => setTimeout(resolve, millis));

// Buttons with the same job are busy together. One that is not available stays focusable.
function button(label, action, { job = action, available = true, ...attributes } = {}) {
  return el('button', {
    'data-action': action, 'data-job': job, 'aria-busy': busy.has(job), 'aria-disabled': busy.has(job) || !available, ...attributes,
  }, label);
}

function nodeButtons({ id, running }) {
  const job = `node ${id}`;
  return el('span', { class: 'node', role: 'group', '--colour': colourOf(id) },
    el('b', {}, `Node ${id}`),
    button('Kill', `kill/${id}`, { job, available: running, 'aria-label': `Kill node ${id}` }),
    button('Restart', `restart/${id}`, { job, available: !running, 'aria-label': `Restart node ${id}` }));
}

function draw() {
  const { chapter, waiting, paused, nodes = [] } = panel;
  $('controls').hidden = !chapter;
  if (!chapter) return;
  show($('controls'), [
    el('div', { class: 'buttons', role: 'toolbar', 'aria-label': 'Demo' },
      el('p', {},
        button(paused ? 'Resume' : 'Pause', paused ? 'resume' : 'pause', { job: 'pause', class: 'toggle' }),
        button('Replay', 'replay'),
        button('Split a range', 'split'),
        button('Move the hot spot', 'hot-spot'),
        button('Add a node', 'add')),
      el('p', {}, ...nodes.map(nodeButtons)),
      el('p', { class: 'trouble', role: 'alert' }, refusal)),
    el('div', { class: 'story', 'aria-live': 'polite' },
      el('h2', {}, chapter.number > 0 && el('span', { class: 'note' }, `${chapter.number} of ${chapter.of} `), chapter.title),
      el('p', { class: waiting && !paused ? 'note' : false }, chapter.text),
      el('p', { class: 'waiting' }, waiting)),
  ]);
}

// An answer that never comes is no sign that the demo is over: it may only have been suspended.
async function poll() {
  const turn = ++latest;
  const answer = await fetch('demo/panel.json').then(response => response.json()).catch(() => undefined);
  if (turn !== latest) return;
  document.body.classList.toggle('over', !answer);
  if (!answer) {
    return show($('controls'), [el('div', { class: 'story' }, el('h2', {}, 'The demo is over'), el('p', {}, 'Its terminal says how many writes it verified.'))]);
  }
  panel = answer;
  draw();
}

async function press(action) {
  const response = await fetch(`demo/${action}`, { method: 'POST' }).catch(() => undefined);
  const text = response && !response.ok ? (await response.text()).trim() : '';
  refusal = text && `${text[0].toUpperCase()}${text.slice(1)}.`;
  await poll();
}

$('controls').addEventListener('click', async ({ target }) => {
  const { action, job } = target.dataset;
  if (!action || target.ariaDisabled === 'true') return;
  busy.add(job);
  refusal = '';
  draw();
  await Promise.all([press(action), sleep(leastBusyMillis)]);
  busy.delete(job);
  await poll();
});

for (;;) {
  await poll();
  await sleep(pollMillis);
}
