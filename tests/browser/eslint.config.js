import js from "@eslint/js";
import globals from "globals";

const webgpu = { GPUBufferUsage: "readonly", GPUMapMode: "readonly", GPUShaderStage: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...webgpu } } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
