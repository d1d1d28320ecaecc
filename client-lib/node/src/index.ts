export { Code, IdmintError } from "./errors";
export { Generator, type GeneratorOptions, type Key } from "./generator";
