// Which part of the cluster the reader has asked to see. It lives in the page's address, so it
// survives a reload, can be shared, and follows the browser's Back and Forward.

// first and count are a window on the ranges, and range or key chooses one to show in detail.
const home = { first: 0, count: 0, range: 0, key: '' };
const largest = 2 ** 31 - 1;

// place reads the address. A number that is not one counts as left out.
export function place() {
  const given = new URLSearchParams(location.search);
  const whole = name => /^\d+$/.test(given.get(name)) ? Math.min(+given.get(name), largest) : 0;
  return { first: whole('first'), count: whole('count'), range: whole('range'), key: given.get('key') ?? '' };
}

// wider has the windows that zooming in has left, the latest last.
const wider = () => history.state?.wider ?? [];

function write(method, change, trail) {
  const differing = Object.entries({ ...place(), ...change }).filter(([name, value]) => value !== home[name]);
  const address = new URL(location);
  address.search = new URLSearchParams(differing);
  if (address.href !== location.href) history[method]({ wider: trail }, '', address);
}

// goTo makes a step that Back undoes, and adjust amends the last one.
export const goTo = change => write('pushState', change, change.count === 0 ? [] : wider());
export const adjust = change => write('replaceState', change, wider());

export function zoomIn(narrower) {
  const { first, count } = place();
  write('pushState', narrower, [...wider(), { first, count }]);
}

export const zoomOut = () => write('pushState', wider().at(-1) ?? { first: 0, count: 0 }, wider().slice(0, -1));
