// The demo's part of the dashboard: its story and its buttons.
import { $, el, show } from './dom.js';

const pollMillis = 1000;
let refusal = '';

const button = (label, action) => el('button', { 'data-action': action }, label);

function draw({ chapter, nodes = [] }) {
  $('controls').hidden = !chapter;
  show($('controls'), [
    el('div', {}, el('h2', {}, chapter?.title), el('p', {}, chapter?.text)),
    el('div', { class: 'buttons' },
      button('Split a range', 'split'),
      button('Move the hot spot', 'hot-spot'),
      button('Add a node', 'add'),
      ...nodes.map(({ id, running }) => running ? button(`Kill node ${id}`, `kill/${id}`) : button(`Restart node ${id}`, `restart/${id}`)),
      el('p', { class: 'trouble', role: 'alert' }, refusal)),
  ]);
}

async function poll() {
  try {
    draw(await (await fetch('demo/panel.json')).json());
  } catch {
    show($('controls'), [el('div', {}, el('h2', {}, 'The demo is over'), el('p', {}, 'Its terminal says how many writes it verified.'))]);
  }
}

$('controls').addEventListener('click', async ({ target }) => {
  if (!target.dataset.action) return;
  const response = await fetch(`demo/${target.dataset.action}`, { method: 'POST' });
  refusal = response.ok ? '' : await response.text();
  poll();
});

for (;;) {
  await poll();
  await new Promise(resolve => setTimeout(resolve, pollMillis));
}
