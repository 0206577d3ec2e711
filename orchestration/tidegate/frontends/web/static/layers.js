// Lays a graph's boxes out from left to right.
"use strict";

const [MARGIN, SPACE] = [16, 14];
const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

// Gives each box a layer. A link that skips layers gets a place in each, so that it runs through no box.
function intoLayers(boxes, links) {
  const depth = (id) => {
    const box = boxes.get(id);
    if (box.layer === undefined) {
      // Builds of different code can make a circle, which this ends.
      box.layer = 0;
      box.layer = Math.max(-1, ...links.filter((each) => each.to === id).map((each) => depth(each.from))) + 1;
    }
    return box.layer;
  };
  const layers = [];
  const put = (box) => (layers[box.layer] ??= []).push(box);
  for (const id of boxes.keys()) depth(id);
  for (const [id, box] of [...boxes].sort(([, one], [, other]) => other.layer - one.layer)) {
    const readers = links.filter((each) => each.from === id).map((each) => boxes.get(each.to).layer);
    if (readers.length) box.layer = Math.max(box.layer, Math.min(...readers) - 1);
    put(box);
  }
  const bends = new Map();
  for (const each of links) {
    each.way = [boxes.get(each.from)];
    for (let layer = each.way[0].layer + 1; layer < boxes.get(each.to).layer; layer++) {
      const key = `${layer} ${each.ends[0]}`;
      if (!bends.has(key)) put(bends.set(key, { layer, before: [], after: [], columns: [] }).get(key));
      each.way.push(bends.get(key));
    }
    each.way.push(boxes.get(each.to));
    each.way.slice(1).forEach((box, index) => {
      box.before.push(each.way[index]);
      each.way[index].after.push(box);
    });
  }
  return layers.filter(Boolean);
}

// Moves each box towards its neighbours, back and forth, and returns the height that they take.
function arrange(layers) {
  const settle = (layer, side) => {
    layer.forEach((box, index) => {
      const near = box[side].filter((other) => other.y !== undefined).map((other) => other.y + other.height / 2);
      box.wish = near.length ? mean(near) - box.height / 2 : (box.y ?? index);
    });
    layer.sort((one, other) => one.wish + one.height / 2 - other.wish - other.height / 2);
    let floor = -Infinity;
    for (const box of layer) {
      box.y = Math.max(box.wish, floor);
      floor = box.y + box.height + SPACE;
    }
    const pushed = mean(layer.map((box) => box.y - box.wish));
    for (const box of layer) box.y -= pushed;
  };
  for (let round = 0; round < 4; round++) {
    for (const layer of layers) settle(layer, "before");
    for (const layer of [...layers].reverse()) settle(layer, "after");
  }
  const top = Math.min(...layers.flat().map((box) => box.y));
  for (const box of layers.flat()) box.y += MARGIN - top;
  return Math.max(...layers.flat().map((box) => box.y + box.height)) + MARGIN;
}
