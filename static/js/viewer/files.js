// Fetches an image's pictures. The browser keeps them, so what is fetched ahead appears at once.
async function fetched(address, options) {
  const response = await fetch(address, options);
  if (response.redirected) throw new Error("You have been logged out. Reload the page.");
  if (response.status === 422) throw new Error(`This cannot be drawn: ${await response.text()}.`);
  if (!response.ok) throw new Error(`The picture could not be loaded (${response.status}).`);
  return response;
}

export const json = async (address) => (await fetched(address)).json();

export const bitmap = async (address) => createImageBitmap(await (await fetched(address)).blob());

export async function preload(pictures) {
  const keep = async (name) => (await fetched(pictures + name, { priority: "low" })).blob();
  const { tints } = await json(`${pictures}layout.json`);
  await Promise.all((tints ? Object.keys(tints) : ["preview", "original"]).map((name) => keep(`${name}.jpg`)));
}
