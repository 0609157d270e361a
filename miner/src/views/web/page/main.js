// Connects the page's controls to the miner. The page uses nothing newer than Chrome 66, since a phone's
// WebView may be years old.

import { find, onPress, setText } from "./elements.js";
import { onSubmit, setUpLimits } from "./forms.js";
import { openNewPoolForm } from "./lists.js";
import { actAndTell, refresh, setToken, watch } from "./miner.js";
import { show, showCharts } from "./show.js";

for (const action of ["start", "pause", "stop"]) {
  onPress(find(`#${action}`), () => actAndTell({ action }, find("#state-error")));
}
for (const tool of ["demo", "compare", "bench"]) {
  onPress(find(`#${tool}`), () => actAndTell({ action: "run", tool }, find("#tools-error")));
}
onPress(find("#practise"), () => actAndTell({ action: "run", tool: "demo" }, find("#state-error")));
onPress(find("#go-to-pools"), openNewPoolForm);
onPress(find("#add-pool"), openNewPoolForm);
for (const button of ["#save", "#save-now"]) {
  onPress(find(button), async () => {
    const isSaved = await actAndTell({ action: "save" }, find(`${button}-error`));
    setText(find("#saved"), isSaved ? "They are saved." : "");
  });
}
setUpLimits();

const report = find("#report", document, HTMLTextAreaElement);
onPress(find("#copy"), () => {
  // `navigator.clipboard` is missing on a page that comes over plain HTTP from another machine.
  report.select();
  setText(find("#copied"), document.execCommand("copy") ? "It is copied." : "It is selected. Copy it with the browser's menu.");
});
// The Android app puts this object into its WebView.
onPress(find("#share"), () => Reflect.get(window, "aditApp").share(report.value));

const tokenField = find("#token-form input", document, HTMLInputElement);
onSubmit(find("#token-form"), async () => {
  setToken(tokenField.value);
  await refresh();
  if (!find("#locked").hidden) return { field: "token", error: "This is not the miner's token. It is new at each start." };
  tokenField.value = "";
  return null;
});

find("#spans").addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement) showCharts(Number(target.value));
});
window.addEventListener("resize", () => showCharts());

watch(show);
