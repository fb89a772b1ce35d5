import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../consumers/projects';

const FENCE = /^ *```(\w*)\n([\s\S]*?)^ *```$/gm;

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

export const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder)).flatMap((name) => (name.endsWith('.md') ? join(folder, name) : []));

export const blocksOf = (text, language) =>
  [...text.matchAll(FENCE)].filter((match) => match[1] === language).map((match) => match[2]);

/** The targets of inline links, images, link definitions and HTML tags, apart from those to other sites. */
export function linksOf(text) {
  const prose = text.replace(FENCE, '').replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/(?:\]\(|^\[[^\]]+\]: +|\b(?:src|srcset|href)=")([^\s)"]+)/gm)]
    .map((match) => match[1])
    .filter((target) => !/^[a-z]+:/.test(target));
}

/** The anchors that GitHub gives the headings. */
export function anchorsOf(text) {
  const slugs = [...text.replace(FENCE, '').matchAll(/^#+ +(.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats > 0 ? `${slug}-${repeats}` : slug;
  });
}
