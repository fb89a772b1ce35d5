const clocked = new URL('./tallygate.mjs', import.meta.url).href;

export function resolve(specifier, context, next) {
  return next(specifier === 'tallygate' && context.parentURL !== clocked ? clocked : specifier, context);
}
