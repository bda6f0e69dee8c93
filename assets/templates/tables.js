// Sorting, searching and filtering of tables. Without this script, each table is simply shown whole.
const ROWS_TO_SEARCH = 8;
const MOST_CHOICES = 1000;
const byText = new Intl.Collator("en", { numeric: true }).compare;

function make(tag, properties, parent) {
  const element = Object.assign(document.createElement(tag), properties);
  parent?.append(element);
  return element;
}

// The estimate of "−0.120 (−0.300 to 0.050)" or "1,200". NaN for "N/A".
const numberIn = (text) => parseFloat(text.replaceAll(",", "").replace("−", "-").replace("<", ""));

function addSorting(bodies, columns, rows) {
  columns.forEach(({ heading, numeric }, column) => {
    const sort = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      columns.forEach((other) => (other.heading.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((a, b) => {
        if (!numeric) return sign * byText(a.cells[column], b.cells[column]);
        const [x, y] = [numberIn(a.cells[column]), numberIn(b.cells[column])];
        // Undefined values come last in either direction.
        return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
      });
      bodies.forEach((body, copy) => {
        body.replaceChildren();
        rows.forEach((row) => body.append(row.copies[copy]));
      });
    };
    Object.assign(heading, { tabIndex: 0, title: "Sort by this column", onclick: sort });
    heading.onkeydown = (event) => event.key === "Enter" && sort();
    heading.classList.add("sortable");
  });
}

function addFilters(box, columns, rows) {
  const bar = make("div", { className: "filters" });
  // After Back, a browser would otherwise fill these in again without filtering the rows.
  const control = (tag, properties) => make(tag, { autocomplete: "off", ...properties }, bar);
  const search = control("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
  const menus = [];
  columns.forEach(({ heading, numeric }, column) => {
    const values = [...new Set(rows.map((row) => row.cells[column]))].filter(Boolean).sort(byText);
    const repeats = values.length < 0.8 * rows.length;
    if (numeric || !repeats || values.length < 2 || values.length > MOST_CHOICES) return;
    const menu = control("select", { ariaLabel: heading.textContent });
    make("option", { value: "", textContent: `${heading.textContent}: any` }, menu);
    values.forEach((value) => make("option", { value, textContent: value }, menu));
    menus.push({ menu, column });
  });
  const count = make("output", {}, bar);
  bar.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    let shown = 0;
    for (const row of rows) {
      const chosen = menus.every(({ menu, column }) => !menu.value || row.cells[column] === menu.value);
      const matches = chosen && words.every((word) => row.text.includes(word));
      row.copies.forEach((copy) => (copy.hidden = !matches));
      shown += matches;
    }
    const filtered = shown < rows.length;
    count.value = filtered ? `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows` : "";
  };
  box.before(bar);
}

// The genes, or else the first column, stay in view while the rest scrolls sideways.
function pinGenes(headings, rows) {
  const column = Math.max(0, headings.findIndex((heading) => heading.textContent.toLowerCase() === "gene"));
  const cells = [headings[column], ...rows.map((row) => row.copies[0].cells[column])];
  cells.forEach((cell) => cell?.classList.add("pinned"));
}

for (const box of document.querySelectorAll(".scroll")) {
  const hint = make("p", { className: "hint", textContent: "Scroll sideways for more columns →", hidden: true });
  const table = box.querySelector("table");
  if (table?.tHead && table.tBodies.length) {
    const headings = [...table.tHead.rows[table.tHead.rows.length - 1].cells];
    // A wide table has a second form for print, whose rows follow those on the screen.
    const bodies = [table.tBodies[0], ...box.querySelectorAll(".panels tbody")];
    const rows = [...bodies[0].rows].map((element, index) => {
      const cells = [...element.cells].map((cell) => cell.textContent);
      return { copies: bodies.map((body) => body.rows[index]), cells, text: cells.join(" ").toLowerCase() };
    });
    // Merged cells would come apart.
    const regular = rows.every((row) => row.cells.length === headings.length);
    if (regular) pinGenes(headings, rows);
    if (regular && rows.length > 1) {
      const isNumber = (text) => !isNaN(numberIn(text)) || ["", "N/A", "NaN", "uninformative"].includes(text);
      const columns = headings.map((heading, column) => ({
        heading,
        numeric: heading.style.textAlign !== "left" && rows.every((row) => isNumber(row.cells[column])),
      }));
      addSorting(bodies, columns, rows);
      if (rows.length >= ROWS_TO_SEARCH || box.closest(".appendix")) addFilters(box, columns, rows);
    }
  }
  box.before(hint);
  new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1)).observe(box);
}
