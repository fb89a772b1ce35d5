/** The source imports its own TypeScript files by the names that they have once compiled. */
module.exports = (path, options) => {
  const inSource = path.startsWith('.') && !/node_modules|[\\/]dist[\\/]cjs/.test(options.basedir);
  return options.defaultResolver(inSource ? path.replace(/\.js$/, '').replace(/\.cjs$/, '.cts') : path, options);
};
