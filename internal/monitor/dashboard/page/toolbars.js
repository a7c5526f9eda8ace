// A toolbar is one stop for the Tab key, however many buttons it has. The arrow keys, Home and
// End move within it.

const buttonsOf = toolbar => [...toolbar.querySelectorAll('button')];

// placeStop makes one button of a toolbar its stop: the one that has the focus, or else the one
// that is open, or else the first.
export function placeStop(toolbar) {
  const buttons = buttonsOf(toolbar);
  const stop = buttons.find(button => button === document.activeElement) ?? toolbar.querySelector('.opened') ?? buttons[0];
  for (const button of buttons) button.tabIndex = button === stop ? 0 : -1;
}

document.addEventListener('focusin', ({ target }) => {
  const toolbar = target.closest('[role=toolbar]');
  if (toolbar) placeStop(toolbar);
});

document.addEventListener('keydown', event => {
  const toolbar = event.target.closest('[role=toolbar]');
  if (!toolbar || event.altKey || event.ctrlKey || event.metaKey) return;
  const buttons = buttonsOf(toolbar), at = buttons.indexOf(event.target);
  const next = buttons[{ ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
