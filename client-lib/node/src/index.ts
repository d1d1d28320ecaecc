export { Code, IdmintError } from "./errors";
export { Generator, type Key } from "./generator";
export type { GeneratorOptions } from "./settings";
