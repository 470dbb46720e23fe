// Written by kubepkg repo site
const search = document.getElementById("search");
const cards = [...document.querySelectorAll("#packages > li")];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const card of cards) {
    const text = `${card.textContent} ${card.dataset.provides}`.toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
  const shown = cards.filter((card) => !card.hidden).length;
  document.getElementById("count").textContent = `${shown} of ${cards.length} packages`;
}

// Without scripts the whole list stands, and the field would do nothing.
search.hidden = false;
search.addEventListener("input", filter);
addEventListener("pageshow", filter);
