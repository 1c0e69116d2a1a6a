import { run } from "./run.js";

run().then((result) => console.log(JSON.stringify(result)));
