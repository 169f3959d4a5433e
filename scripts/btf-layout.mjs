// Reads a kernel program's BTF, so that TypeScript takes every offset and constant from the compiler.
// The format is in the kernel's Documentation/bpf/btf.rst.
const [INT, ARRAY, STRUCT, UNION, ENUM, FUNC_PROTO, VAR, DATASEC, DECL_TAG, ENUM64] = [
  1, 3, 4, 5, 6, 13, 14, 15, 17, 19,
];
/** typedef, volatile, const and restrict. */
const ALIASES = [8, 9, 10, 11];
/** The words that follow a type: for the type itself, and for each of its members. */
const OWN_WORDS = { [INT]: 1, [ARRAY]: 3, [VAR]: 1, [DECL_TAG]: 1 };
const MEMBER_WORDS = { [STRUCT]: 3, [UNION]: 3, [ENUM]: 2, [FUNC_PROTO]: 2, [DATASEC]: 3, [ENUM64]: 3 };

/** Each struct's size and its fields' offsets in bytes, with nested fields as `outer.inner`, and each enum's values. */
export function layoutOf(btf) {
  const word = (at) => btf.readUInt32LE(at);
  const [typesFrom, namesFrom] = [word(4) + word(8), word(4) + word(16)];
  const nameAt = (at) => btf.toString("utf8", namesFrom + word(at), btf.indexOf(0, namesFrom + word(at)));
  const types = [{}];
  for (let at = typesFrom; at < typesFrom + word(12); ) {
    const [kind, count] = [(word(at + 4) >> 24) & 31, word(at + 4) & 0xffff];
    const stride = 4 * (MEMBER_WORDS[kind] ?? 0);
    const members = Array.from({ length: stride && count }, (_, member) => at + 12 + member * stride);
    types.push({ name: nameAt(at), kind, sizeOrType: word(at + 8), members });
    at += 12 + 4 * (OWN_WORDS[kind] ?? 0) + count * stride;
  }
  const resolve = (id) => (ALIASES.includes(types[id].kind) ? resolve(types[id].sizeOrType) : types[id]);
  const fieldsOf = ({ kind, members }, prefix, base) =>
    (kind === STRUCT ? members : []).flatMap((at) => {
      const [name, offset] = [prefix + nameAt(at), base + word(at + 8) / 8];
      return [[name, offset], ...fieldsOf(resolve(word(at + 4)), `${name}.`, offset)];
    });
  const structs = types
    .filter(({ kind, name }) => kind === STRUCT && name)
    .map((type) => [type.name, { bytes: type.sizeOrType, fields: Object.fromEntries(fieldsOf(type, "", 0)) }]);
  const constants = types
    .filter(({ kind }) => kind === ENUM)
    .flatMap(({ members }) => members.map((at) => [nameAt(at), word(at + 4)]));
  return { structs: Object.fromEntries(structs), constants: Object.fromEntries(constants) };
}
