import js from "@eslint/js";
import globals from "globals";

const webgpu = { GPUBufferUsage: "readonly", GPUMapMode: "readonly", GPUShaderStage: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...webgpu } } },
  // The rig's page has to work in an old WebView, where `catch` must name what it catches.
  {
    files: ["miner/src/views/web/**"],
    languageOptions: { ecmaVersion: 2017 },
    rules: { "no-unused-vars": ["error", { caughtErrors: "none" }] },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
