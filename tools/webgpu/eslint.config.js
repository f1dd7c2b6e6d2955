import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'no-shadow': 'error',
      // tsc knows the globals of node and WebGPU, and reports undefined names itself.
      'no-undef': 'off',
      'prefer-const': 'error',
    },
  },
];
