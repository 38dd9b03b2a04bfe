import { createRequire } from "node:module";

// ESLint's own recommended rules, from wherever the running ESLint is installed.
const { builtinRules } = createRequire(process.argv[1])("eslint/use-at-your-own-risk");
const recommended = [...builtinRules].filter(([, rule]) => rule.meta.docs.recommended);

export default [
  {
    files: ["**/*.js"],
    languageOptions: {
      sourceType: "script",
      globals: { document: "readonly", window: "readonly", ResizeObserver: "readonly" },
    },
    rules: Object.fromEntries(recommended.map(([name]) => [name, "error"])),
  },
];
