const [module, job] = process.argv.slice(2) as [string, string];
const { measure } = await import(module);
console.log(JSON.stringify(await measure(JSON.parse(job))));

export {};
