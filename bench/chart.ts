/** Draws Tallygate beside the fastest peer of each load. Each pair has its own scale. */
import { type Contest, figure } from './report.js';
import { median, ratio } from './rounds.js';

const WIDTH: number = 760;
const TOP: number = 52;
const ROW: number = 46;
const BAR_LEFT: number = 190;
const LONGEST_BAR: number = 330;

function bar(y: number, share: number, colour: string, label: string): string {
  const width = Math.round(share * LONGEST_BAR);
  return (
    `<rect x="${BAR_LEFT}" y="${y}" width="${width}" height="16" rx="2" fill="${colour}"/>` +
    `<text x="${BAR_LEFT + width + 6}" y="${y + 12}" font-size="12">${label}</text>`
  );
}

function pair({ name, ours, theirs, peer }: Contest, index: number): string {
  const y = TOP + index * ROW;
  const [us, them] = [median(ours), median(theirs)];
  const longest = Math.max(us, them);
  const times = median(ratio(ours, theirs)).toFixed(1);
  return [
    `<text x="16" y="${y + 22}" font-size="14">${name}</text>`,
    bar(y, us / longest, '#1a7f64', `${figure(us)} Tallygate <tspan font-weight="bold">${times}x</tspan>`),
    bar(y + 18, them / longest, '#aab2bd', `${figure(them)} ${peer}`),
  ].join('\n');
}

export function chart(contests: readonly Contest[]): string {
  const title = 'Decisions a second on Redis, beside the fastest peer';
  const size = `width="${WIDTH}" height="${TOP + contests.length * ROW}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="Helvetica, Arial, sans-serif" fill="#1f2328">
<title>${title}</title>
<rect ${size} rx="6" fill="#fff"/>
<text x="16" y="30" font-size="16" font-weight="bold">${title}</text>
${contests.map(pair).join('\n')}
</svg>
`;
}
