import { expect, test } from "vitest";
import { checkShop } from "./shop-checks.ts";

test("the shop runs with no server", { timeout: 180_000 }, async () => {
  expect(await checkShop({})).toMatchObject({ redis: "off" });
});
