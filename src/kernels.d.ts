/** A compiled file of assembly/kernels, which `npm run build` writes. */
declare module "#kernels/*" {
  const source: string | WebAssembly.Module;
  export default source;
}
