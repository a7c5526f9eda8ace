// What is drawn over time: the heat map, throughput and latency.
import { $, el, millis, number, say, show } from './dom.js';

const css = name => getComputedStyle(document.body).getPropertyValue(name);

// surface clears a canvas, and returns a context that draws in CSS pixels.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

// warmth is the colour for a share of the peak load. The root keeps light loads apart.
function warmth(share) {
  const t = Math.sqrt(share);
  return `hsl(${58 - 62 * t} 90% ${64 - 22 * t}% / ${Math.min(1, 0.1 + 1.5 * t)})`;
}

// Time runs down the heat map, so that its keys line up with the strip's.
function drawHeat({ samples, horizon }) {
  const { pen, width, height } = surface($('heat'));
  const peak = Math.max(0, ...samples.map(sample => Math.max(0, ...sample.heat.map(cell => cell[2]))));
  const y = age => Math.round(height * age / horizon);
  for (const { age, seconds, heat } of samples) {
    for (const [left, right, load] of heat) {
      const x = Math.round(left * width);
      pen.fillStyle = warmth(load / peak);
      pen.fillRect(x, y(age), Math.max(Math.round(right * width) - x - 1, 1), y(age + seconds) - y(age));
    }
  }
  $('ramp').style.background = `linear-gradient(90deg, ${Array.from({ length: 11 }, (_, i) => warmth(i / 10))})`;
  say($('peak'), `${number(peak)} requests/s on one range`);
  say(document.querySelector('.horizon'), `${horizon} s ago`);
}

// ceiling returns a round number that is at least x.
function ceiling(x) {
  const power = 10 ** Math.floor(Math.log10(x));
  return power * [1, 2, 4, 6, 10].find(step => step * power >= x);
}

// A series has no value where its function returns undefined.
function drawLines(name, { samples, horizon }, format, least, series) {
  const { pen, width, height } = surface($(name));
  const top = ceiling(Math.max(least, ...series.flatMap(line => samples.map(sample => line.value(sample) ?? 0))));
  pen.font = `11px ${css('font-family')}`;
  const margin = pen.measureText(format(top)).width + 10;
  const x = age => width - (width - margin) * age / horizon;
  const y = value => 8 + (height - 26) * (1 - value / top);

  pen.textAlign = 'right';
  for (const value of [0, top / 2, top]) {
    pen.fillStyle = css('--line');
    pen.fillRect(margin, Math.round(y(value)), width, 1);
    pen.fillStyle = css('--muted');
    pen.fillText(format(value), margin - 6, y(value) + 4);
  }
  pen.fillText('now', width, height - 2);
  pen.textAlign = 'left';
  pen.fillText(`${horizon} s ago`, margin, height - 2);

  pen.lineJoin = 'round';
  pen.lineWidth = 1.75;
  for (const line of series) {
    pen.strokeStyle = css(line.colour);
    pen.setLineDash(line.dashed ? [3, 3] : []);
    pen.beginPath();
    let drawnTo; // the age at which the line last ended
    for (const sample of samples) {
      const value = line.value(sample);
      if (value === undefined) continue;
      if (Math.abs(drawnTo - sample.age - sample.seconds) < 0.01) pen.lineTo(x(sample.age), y(value));
      else pen.moveTo(x(sample.age), y(value));
      drawnTo = sample.age;
    }
    pen.stroke();
  }
  show($(`${name}-key`), series.map(line =>
    el('span', {}, el('i', { class: line.dashed ? 'stroke dashed' : 'stroke', '--colour': `var(${line.colour})` }), ` ${line.label}`)));
}

export function drawCharts({ samples, horizon }) {
  // The time shown grows in steps, until there is enough of a past to fill it.
  const view = { samples, horizon: Math.min(horizon, 15 * Math.max(2, Math.ceil((samples[0]?.age ?? 0) / 15))) };
  const timed = (kind, percentile) => sample => sample[kind].rate > 0 ? sample[kind][percentile] : undefined;
  drawHeat(view);
  drawLines('throughput', view, rate => `${number(rate)}/s`, 10, [
    { label: 'writes', colour: '--ink', value: sample => sample.writes.rate },
    { label: 'reads', colour: '--reads', value: sample => sample.reads.rate },
  ]);
  drawLines('latency', view, millis, 1, [
    { label: 'write p50', colour: '--ink', value: timed('writes', 'p50') },
    { label: 'p99', colour: '--ink', dashed: true, value: timed('writes', 'p99') },
    { label: 'read p50', colour: '--reads', value: timed('reads', 'p50') },
    { label: 'p99', colour: '--reads', dashed: true, value: timed('reads', 'p99') },
  ]);
}
