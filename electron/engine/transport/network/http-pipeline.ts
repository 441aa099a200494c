// Loaded on first use. Importing the package itself that way would bring in the whole of sign-in, which shares its chunk.
export { createDefaultHttpClient, createHttpHeaders, createPipelineRequest } from '@azure/core-rest-pipeline';
