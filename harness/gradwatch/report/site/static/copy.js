"use strict";

const button = document.getElementById("copy");
const script = document.getElementById("script");
const notice = document.getElementById("copied");

button.addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(script.textContent);
    notice.textContent = "Copied.";
  } catch {
    // Plain HTTP, or a browser that was told not to, has no clipboard API.
    script.closest("details").open = true;
    getSelection().selectAllChildren(script);
    notice.textContent = document.execCommand("copy") ? "Copied." : "Selected: copy it now.";
  }
});
button.hidden = false;
