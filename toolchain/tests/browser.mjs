// Checks page.html and graph.svg in a browser, against figures.json. The argument is their title.
// `.ci/tools` makes those files, and runs this.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const title = process.argv[2];
const total = JSON.parse(readFileSync("figures.json")).evm2llvm.total.toLocaleString("en");
// Chromium's sandbox does not start as root, which containers often are.
const args = ["--disable-component-update", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])];
const browser = await puppeteer.launch({ executablePath: process.env.CHROMIUM, pipe: true, args });
try {
  const page = await browser.newPage();
  const [errors, requests] = [[], []];
  page.on("pageerror", (error) => errors.push(error));
  page.on("request", (request) => requests.push(request.url()));
  const text = (selector) => page.$eval(selector, (element) => element.textContent);
  const files = ["page.html", "graph.svg"].map((name) => pathToFileURL(name).href);

  await page.setViewport({ width: 1400, height: 900 });
  await page.goto(files[0]);
  assert.equal(await text("h1"), title);
  assert.ok((await text("#summary")).includes(total));
  assert.match(await text("#interpreted"), /Creation code/);

  await page.click("nav a[href='#blocks']");
  assert.equal(await text(":target"), "Hottest blocks");

  const columns = await page.$$(".block:first-of-type .listing");
  const boxes = await Promise.all(columns.map((column) => column.boundingBox()));
  assert.equal(boxes.length, 3);
  assert.ok(boxes.every((box) => box.y === boxes[0].y && box.width > 200), "the columns lie side by side");
  await (await columns[2].$("tr")).hover();
  assert.ok(await columns[0].$(".marked"), "pointing at RISC-V marks its opcode");

  await page.setViewport({ width: 400, height: 800 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits a phone");

  await page.setViewport({ width: 1400, height: 900 });
  await page.goto(files[1]);
  assert.equal(await text("#title"), title);
  assert.ok((await text("#frames")).includes(`all (${total} RISC-V instructions`));
  const compiled = await page.$("::-p-xpath(//*[local-name()='title'][starts-with(., 'compiled')]/..)");
  await compiled.click();
  assert.ok((await compiled.boundingBox()).width > 1300, "a click zooms in");

  assert.deepEqual(errors, []);
  assert.deepEqual(requests, files, "neither needs another file");
} finally {
  await browser.close();
}
