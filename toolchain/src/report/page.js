// Marks, in all three columns, the lines of the opcode under the pointer.
for (const block of document.querySelectorAll(".block")) {
  const mark = (pc) => {
    for (const line of block.querySelectorAll("[data-pc]")) {
      line.classList.toggle("marked", line.dataset.pc === pc);
    }
  };
  block.addEventListener("pointerover", (event) => mark(event.target.closest("[data-pc]")?.dataset.pc));
  block.addEventListener("pointerleave", () => mark(undefined));
}
