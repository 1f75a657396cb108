"use strict";

for (const button of document.querySelectorAll("[data-copies]")) {
  const script = document.getElementById(button.dataset.copies);
  const notice = button.nextElementSibling;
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
}
