// What the tests of both pages share.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { chromium } from "playwright-core";

export const { ADIT, SCREENSHOTS } = process.env;

export function scratch(t) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "adit-page-"));
  t.after(() => fs.rmSync(folder, { recursive: true, maxRetries: 10 }));
  return folder;
}

/** A page in a browser of its own, which can look up no name. */
export async function newPage(t, flags = []) {
  const args = [...flags, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args });
  t.after(() => browser.close());
  return browser.newPage();
}

/** Also checks that the page needs no scrolling sideways. */
export async function photograph(page, name) {
  for (const width of [1280, 360]) {
    for (const colorScheme of ["light", "dark"]) {
      await page.setViewportSize({ width, height: 720 });
      await page.emulateMedia({ colorScheme });
      // A page hears of its new size just before the next frame.
      await page.evaluate(() => new Promise(requestAnimationFrame));
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      await page.screenshot({ path: path.join(SCREENSHOTS, `${name}-${width}-${colorScheme}.png`), fullPage: true });
    }
  }
}
