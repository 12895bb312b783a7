// A function's source, with counts and branch ratios for one calling context at a time.



/**
 * Such as "93% → 12". The compiler may have inverted the condition, so lines say more than "taken".
 * @param {Branch} branch
 * @param {number} here
 */
function describeBranch([takenLine, untakenLine, taken, executed], here) {
  const share = taken / executed;
  const likely = `${Math.round(100 * Math.max(share, 1 - share))}%`;
  const [line, other] = share >= 0.5 ? [takenLine, untakenLine] : [untakenLine, takenLine];
  if (line === other) return `${likely} one way`;
  return `${likely} → ${line === here ? 'here' : line || 'out'}`;
}

/**
 * @param {Branch[]} branches
 * @param {number} here
 */
function branchesCell(branches, here) {
  const all = [...branches].sort((a, b) => b[3] - a[3]).map((each) => describeBranch(each, here));

  return element('td', {className: 'narrow', title: all.join('\n')}, all.join(', '));
}

/**
 * @param {HTMLElement} pane
 * @param {Listing} listing
 * @param {LineCounts} context
 */
function drawLines(pane, listing, context) {
  const counts = listing.lines.map(([number]) => context.lines[number]?.count ?? 0);
  const highest = counts.reduce((a, b) => Math.max(a, b), 1);
  const hasTime = context === listing.all;
  const rows = listing.lines.map(([number, text, time], index) => {
    const ran = counts[index];
    const tr =
        row(bar(ran ? count(ran) : '', ran / highest),
            branchesCell(context.lines[number]?.branches ?? [], number),
            cell('number muted', String(number)), cell('code', text));
    const share = time / data.views.cpu?.total;
    if (hasTime) tr.prepend(cell('number', share >= 0.0005 ? percent(share) : ''));
    tr.classList.toggle('idle', !ran);
    tr.classList.toggle('after-gap', index > 0 && listing.lines[index - 1][0] !== number - 1);
    return tr;
  });
  const headings = ['>Count', 'Branches', '>Line', ''];
  pane.replaceChildren(table(hasTime ? ['>Time', ...headings] : headings, rows));
  pane.scrollTop = (rows[counts.indexOf(highest)]?.offsetTop ?? 0) - pane.clientHeight / 3;
}

/** @param {Listing} listing */
function contextChoice(listing) {
  const options = listing.contexts.map(({callers, instructions}) => {
    const chain = callers.map((place) => `${functions[place.function].name} ${place.line}`);
    const share = percent(instructions / Math.max(listing.all.instructions, 1));
    return new Option(`${share} from ${chain.join(' ← ') || 'another binary'}`);
  });
  return element(
      'select', {id: 'context', ariaLabel: 'Calling context'}, new Option('All calling contexts'),
      ...options);
}

/** @param {FunctionId} id */
function showListing(id) {
  const listing = data.listings[id];
  byId('listing-title').replaceChildren(functionName(id));
  if (!listing) {
    byId('listing').replaceChildren(
        muted('No source lines: they are kept for hot functions in binaries with debug info.'));
    return;
  }
  const fileName = listing.file.split('/').at(-1);
  byId('listing-title')
      .append(element('span', {className: 'muted', title: listing.file}, ` ${fileName}`));
  const contexts = [listing.all, ...listing.contexts];
  const pane = element('div', {className: 'pane'});
  const choice = contextChoice(listing);
  choice.onchange = () => drawLines(pane, listing, contexts[choice.selectedIndex]);
  const note = listing.note && element('p', {className: 'muted'}, listing.note);
  byId('listing').replaceChildren(choice, note, pane);
  drawLines(pane, listing, listing.all);
}
