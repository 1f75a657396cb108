"use strict";

// gradwatch/search/wording.py and ranking.py, step for step. A test holds the two to one order.
const search = (() => {
  const { index, limits, endings } = SEARCH;
  const filler = new Set(SEARCH.filler);
  const stems = new Map(Object.entries(index.stems));
  const pattern = (name) => new RegExp(SEARCH.patterns[name], "g");
  const unique = (items) => [...new Set(items)];
  for (const each of [index.cases, index.apis]) each.postings = new Map(Object.entries(each.postings));

  const wordsIn = (text) => (text.match(pattern("part")) || []).map((part) => part.toLowerCase());

  function withoutNoise(query) {
    const text = `\n${query.replaceAll("\r", "")}`.replace(pattern("preamble"), "");
    return ["frame", "link", "own"].reduce((rest, name) => rest.replace(pattern(name), "\n"), text);
  }

  function compoundsIn(text) {
    const names = text.match(pattern("name")) || [];
    const pieces = names.flatMap((name) => (name.includes(".") ? [...name.split("."), name] : [name]));
    return pieces.map(wordsIn).filter((words) => words.length > 1).map((words) => words.join(""));
  }

  function stem(word, isLast) {
    const known = (form) =>
      stems.get(form) || (index.cases.postings.has(form) || index.apis.postings.has(form) ? form : null);
    const forms = endings
      .filter(([end]) => word.length > 3 && word.endsWith(end))
      .map(([end, old]) => word.slice(0, word.length - end.length) + old);
    let found = [word, ...forms].map(known).find(Boolean);
    if (!found && isLast && word.length >= limits.prefix) {
      const all = [...stems.keys(), ...index.cases.postings.keys()];
      found = known(all.filter((form) => form.startsWith(word) && !form.includes(" ")).sort()[0] ?? "");
    }
    return found || word;
  }

  function ranked(collection, query) {
    const rows = new Map();
    const row = (position) => {
      if (!rows.has(position)) rows.set(position, { position, score: 0, covered: 0, phrases: 0, told: 0 });
      return rows.get(position);
    };
    for (const term of query.terms) {
      const postings = collection.postings.get(term) || [0];
      for (let at = 1; at < postings.length; at += 2) {
        const each = row(postings[at]);
        each.score += Math.abs(postings[at + 1]);
        each.phrases += term.includes(" ");
        if ("#@".includes(term[0])) {
          each[term[0] === "#" ? "isCertain" : "isFitting"] = true;
        } else if (query.telling.includes(term)) {
          each.covered += postings[0];
          each.told += postings[at + 1] > 0;
        }
      }
    }
    for (const [message, position] of query.telling.length ? collection.messages : []) {
      if (query.words.includes(` ${message} `) && !row(position).isCertain) {
        row(position).score += limits.message;
        row(position).isCertain = true;
      }
    }
    const weights = query.telling.map((term) => collection.postings.get(term)?.[0] ?? collection.unknown_weight);
    const needed = query.coverage * weights.reduce((a, b) => a + b, 0);
    const sharesEnough = (each) =>
      each.phrases >= limits.phrases || each.told >= limits.words || (each.told && 100 * each.covered >= needed);
    const kept = [...rows.values()]
      .filter((each) => each.isCertain || each.isFitting || sharesEnough(each))
      .sort((a, b) => b.score - a.score || a.position - b.position);
    return kept
      .filter((each) => 100 * each.score >= limits.floor * kept[0].score)
      .map((each) => collection.ids[each.position]);
  }

  return (whole) => {
    const text = whole.slice(-limits.characters);
    const plain = withoutNoise(text);
    const words = wordsIn(plain);
    const wordsOf = (some) => new Set(some.flatMap((each) => each.words.split(" ")));
    let symptoms = SEARCH.symptoms.filter((each) => new RegExp(each.pattern).test(words.join(" ")));
    let vague = wordsOf(symptoms);
    const content = words.filter((word) => !filler.has(word));
    const isOfField = new RegExp(SEARCH.field).test(words.join(" "));
    if (!isOfField && !content.every((word) => vague.has(word))) {
      symptoms = symptoms.filter((each) => each.outcomes.length);
      vague = wordsOf(symptoms);
    }
    const stemmed = content.map((word, at) => stem(word, at === content.length - 1));
    const compounds = compoundsIn(plain).filter((word) => !vague.has(word)).map((word) => stem(word, false));
    const telling = unique(stemmed.filter((_, at) => !vague.has(content[at])));
    const pairs = stemmed.slice(1).map((second, at) => `${stemmed[at]} ${second}`);
    const numbers = [...text.matchAll(pattern("number"))].map((match) => `#${match[1]}`);
    const terms = telling.length || compounds.length ? [...stemmed, ...compounds, ...pairs] : [];
    const query = {
      words: ` ${words.join(" ")} `,
      telling,
      terms: unique([...terms, ...numbers, ...symptoms.map((each) => `@${each.name}`)]),
      coverage: isOfField || symptoms.length ? limits.coverage_in_field : limits.coverage,
    };
    return { cases: ranked(index.cases, query), apis: ranked(index.apis, query), symptoms };
  };
})();
