import { cpSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { CHECKOUT, expectScenario, Project } from "./support/project.ts";
import { bin, exec, TOOLS } from "./support/tools.ts";

const project = new Project();
const fromGit = new Project();
beforeAll(() => project.install());

test("publint finds nothing", async () => {
  expect(await project.exec(bin("publint"), "run", project.tarball, "--strict")).toContain("All good");
});

test("Are the Types Wrong finds nothing", async () => {
  expect(await project.exec(bin("attw"), project.tarball, "--no-definitely-typed")).toContain("No problems found");
});

test("the tarball holds the build and its licences, and no sources", () => {
  const installed = project.path("node_modules/bloomery");
  expect(readdirSync(installed).filter((name) => !/^(README|CHANGELOG)/.test(name))).toEqual([
    "LICENSE",
    "dist",
    "docs",
    "package.json",
  ]);
  expect(readFileSync(join(installed, "dist/THIRD-PARTY-NOTICES.txt"), "utf8")).toContain("Apache License");
});

describe.each([
  ["7", join(CHECKOUT, "node_modules/typescript/bin/tsc")],
  ["5.4", join(TOOLS, "node_modules/typescript/bin/tsc")],
])("the types under TypeScript %s, with every library checked", (_, tsc) => {
  const nodeTypes = { types: ["node"], typeRoots: [join(CHECKOUT, "node_modules/@types")] };
  test.each([
    ["node16 with neither DOM nor Node types", { module: "node16" }, ["consumer.ts", "consumer.cts", "both.ts"]],
    ["node16 with Node types", { module: "node16", ...nodeTypes }, ["consumer.ts"]],
    ["bundler with DOM types", { module: "preserve", lib: ["es2020", "dom"] }, ["consumer.ts"]],
  ])("%s", async (_, options, files) => {
    cpSync(project.path("consumer.ts"), project.path("consumer.cts"));
    project.write(
      "both.ts",
      'import { bloom } from "./consumer.js"; import * as required from "./consumer.cjs"; bloom.union(required.bloom);',
    );
    const compilerOptions = { strict: true, noEmit: true, target: "es2020", lib: ["es2020"], types: [], ...options };
    project.write("tsconfig.json", JSON.stringify({ compilerOptions, files }));
    expect(await project.exec(process.execPath, tsc)).toBe("");
  });
});

test("installing from a git URL builds the package", { timeout: 900_000 }, async () => {
  // A repository of the working tree, so that uncommitted changes are tested too.
  const repository = project.path("repository");
  const skipped = ["node_modules", ".git", "dist", "build"];
  for (const name of readdirSync(CHECKOUT).filter((name) => !skipped.includes(name))) {
    cpSync(join(CHECKOUT, name), join(repository, name), {
      recursive: true,
      filter: (path) => basename(path) !== "node_modules",
    });
  }
  const git = (...args) =>
    exec(repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args);
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "--message", "Snapshot");

  await fromGit.exec("npm", "install", "--omit=dev", `git+${pathToFileURL(repository)}`);
  fromGit.addApp();
  expectScenario(await fromGit.json(process.execPath, "print.js"));
});
