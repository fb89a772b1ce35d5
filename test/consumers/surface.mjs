// Prints, as JSON, what the compiler sees in each entry point of the built package. Its API is ESM only.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { API, ModuleKind, SymbolFlags } from 'typescript/sync';

const root = new URL('../../', import.meta.url);
const { exports } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'));
const entries = Object.entries(exports)
  .filter(([, target]) => target.import)
  .map(([path, target]) => ({
    name: `tallygate${path.slice(1)}`,
    file: fileURLToPath(new URL(target.import.replace(/\.js$/, '.d.ts'), root)),
  }));

const api = new API({ cwd: fileURLToPath(root) });
const files = entries.map(({ file }) => file);
const { checker } = api.createProgram(files, { module: ModuleKind.NodeNext, strict: true }).getProject();

const choicesOf = (type) => (type.isUnionType() ? type.getTypes() : []);

/** A field's name, with the strings that it may hold if those are a closed set. */
function fieldOf(field) {
  const strings = choicesOf(checker.getTypeOfSymbol(field)).filter((choice) => choice.isStringLiteralType());
  const values = strings.map(({ value }) => value).sort();
  return values.length > 0 ? `${field.name}: ${values.join(' | ')}` : field.name;
}

/** The fields of an object type, or the choices of a union. */
function membersOf(symbol) {
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  const choices = choicesOf(type);
  if (choices.length > 0) return choices.map((choice) => checker.typeToString(choice).replaceAll('"', ''));
  return checker.getPropertiesOfType(type).map(fieldOf);
}

const examplesOf = (symbol) =>
  checker.getJsDocTagsOfSymbol(symbol).flatMap(({ name, text }) => (name === 'example' && text ? text : []));

/** The methods of a class or an interface, static ones too, that the package declares and a user can call by name. */
function methodsOf(symbol) {
  if (!(symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface))) return [];
  const statics = symbol.flags & SymbolFlags.Class ? [checker.getTypeOfSymbol(symbol)] : [];
  return [checker.getDeclaredTypeOfSymbol(symbol), ...statics]
    .flatMap((type) => checker.getPropertiesOfType(type))
    .filter(({ name, flags }) => flags & SymbolFlags.Method && /^[a-z]/.test(name))
    .filter(({ declarations }) => !declarations[0].path.includes('/node_modules/'))
    .map((method) => ({ name: method.name, examples: examplesOf(method) }));
}

function describe(exported) {
  const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  return {
    name: exported.name,
    isValue: (symbol.flags & SymbolFlags.Value) !== 0,
    members: symbol.flags & SymbolFlags.Type ? membersOf(symbol).sort() : [],
    isObject:
      (symbol.flags & SymbolFlags.Type) !== 0 && choicesOf(checker.getDeclaredTypeOfSymbol(symbol)).length === 0,
    comment: checker.getDocumentationCommentOfSymbol(symbol),
    examples: examplesOf(symbol),
    methods: methodsOf(symbol),
  };
}

const surface = entries.map(({ name, file }) => ({
  name,
  exports: checker.getExportsOfModule(checker.getSymbolOfSourceFile(file)).map(describe),
}));
api.close();
console.log(JSON.stringify(surface));
