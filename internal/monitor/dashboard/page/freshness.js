// Says when the picture is no longer live. A frozen node refuses nothing, so it is the lateness
// of an answer that counts, and not only a failure.
import { $, counted, say } from './dom.js';

// graceMillis is longer than a survey takes while other nodes are down.
const graceMillis = 3000;

let drawnAt, dueAt = Date.now(), failure = '';

function check() {
  const now = Date.now(), stale = failure !== '' || now > dueAt + graceMillis;
  document.body.classList.toggle('stale', stale);
  $('stale').hidden = !stale;
  say($('stale-why'), stale ? failure || 'The node that serves this page is not answering.' : '');
  const seconds = Math.round((now - drawnAt) / 1000);
  say($('stale-age'), drawnAt ? `This picture is ${seconds < 120 ? counted(seconds, 'second') : counted(Math.floor(seconds / 60), 'minute')} old.` : '');
}

// noteDrawn says that the picture is new, and in how many milliseconds the next is asked for.
export function noteDrawn(wait) {
  drawnAt = Date.now();
  dueAt = drawnAt + wait;
  failure = '';
  check();
}

export function noteFailure(message) {
  failure = message;
  check();
}

setInterval(check, 500);
