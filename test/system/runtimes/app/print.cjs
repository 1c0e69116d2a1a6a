const libraries = { core: require("bloomery"), interop: require("bloomery/interop"), guard: require("bloomery/guard") };

Promise.all([import("./scenario.js"), import("./saved.js")])
  .then(([{ scenario }, saved]) => scenario(libraries, saved.default))
  .then((result) => console.log(JSON.stringify(result)));
